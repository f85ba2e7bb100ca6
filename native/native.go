// Package native carries the sources of our CUDA programs, so that a host with
// nvcc can build them from the binary alone, and the Python of the model workloads.
package native

import "embed"

// Sources holds common/*.cuh, and a folder with a main.cu for each program.
//
//go:embed */main.cu */*.cuh
var Sources embed.FS

// Revision rises whenever the programs' flags or output change. A cuda image
// says which revision it holds, and a plan runs only on this one.
const Revision = 2

// Program is one CUDA program.
type Program struct {
	Name string
	// Libraries are linked with -l.
	Libraries []string
}

// Programs lists what the cuda image holds.
func Programs() []Program {
	return []Program{
		{Name: "gemm", Libraries: []string{"cublasLt"}},
		{Name: "memory"},
		{Name: "linpack", Libraries: []string{"cusolver", "cublas", "cublasLt"}},
		{Name: "sm"},
		{Name: "soak", Libraries: []string{"cublasLt"}},
	}
}
