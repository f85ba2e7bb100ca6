package tier

import (
	"cmp"
	"os"
)

// Apptainer is the tier of tests that run containers as an ordinary user. Root sets their hosts up.
var Apptainer = Tier{
	"apptainer", true, []string{ApptainerProgram(), "setpriv"},
	"set APPLIANCE_APPTAINER to an apptainer that all users may run (conda-forge: apptainer), and run the tests as root",
}

// ApptainerProgram is kept off the PATH, where the tests of a host with no engine would find it.
// The default is where .ci/run puts it.
func ApptainerProgram() string {
	return cmp.Or(os.Getenv("APPLIANCE_APPTAINER"), "/opt/appliance-ci/apptainer/bin/apptainer")
}
