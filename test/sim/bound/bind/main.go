// Bind copies simulated output from its input, bound to the command that its arguments give and to the present time.
// A script that stands in for one of our programs prints through it.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim/bound"
)

func main() {
	printed, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(bound.Output(record.Process{Command: os.Args[1:]}, time.Now(), string(printed)))
}
