//go:build linux

package lab

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/test/tier"
)

// User is the ID of "tester", who has no root, no other group and no subordinate IDs.
const User = 54321

// putFirst puts a folder at the front of the host's PATH.
func (l *Lab) putFirst(dir string) {
	i := slices.IndexFunc(l.Env, func(entry string) bool { return strings.HasPrefix(entry, "PATH=") })
	l.Env[i] = "PATH=" + dir + ":" + strings.TrimPrefix(l.Env[i], "PATH=")
}

// hideApptainer keeps one that this machine has from being a new host's engine.
func (l *Lab) hideApptainer() {
	if _, err := exec.LookPath("apptainer"); err == nil {
		l.Write("hidden/apptainer", "#!/bin/sh\nexit 127\n")
		l.putFirst(l.Path("hidden"))
	}
}

// InstallApptainer puts Apptainer on the host's PATH, in the folder "apptainer".
func (l *Lab) InstallApptainer() *Lab {
	l.t.Helper()
	tier.Need(l.t, tier.Apptainer)
	must(l.t, os.Mkdir(l.Path("apptainer"), 0o755))
	must(l.t, os.Symlink(tier.ApptainerProgram(), l.Path("apptainer/apptainer")))
	l.putFirst(l.Path("apptainer"))
	return l
}

// ConfigureApptainer gives the host an apptainer.conf of its own, in which all else has its default.
func (l *Lab) ConfigureApptainer(lines ...string) *Lab {
	l.t.Helper()
	l.Write("apptainer.conf", strings.Join(lines, "\n")+"\n")
	l.Shell(`mount --bind apptainer.conf "$(apptainer buildcfg | sed -n 's/^APPTAINER_CONF_FILE=//p')"`)
	return l
}

// AsUser gives the same host as User sees it, whose home is the folder "home".
func (l *Lab) AsUser() *Lab {
	l.t.Helper()
	tier.Need(l.t, tier.Root)
	l.Shell(fmt.Sprintf(`install -d -m 700 -o %[1]d -g %[1]d home
		if ! getent passwd %[1]d >/dev/null; then
			{ cat /etc/passwd; echo "tester:x:%[1]d:%[1]d::$PWD/home:/bin/sh"; } >passwd
			chmod 644 passwd; mount --bind passwd /etc/passwd
		fi`, User))
	id := strconv.Itoa(User)
	return &Lab{
		t: l.t, Dir: l.Path("home"), Env: append(slices.Clone(l.Env), "HOME="+l.Path("home")), holder: l.holder,
		asUser: []string{"setpriv", "--reuid", id, "--regid", id, "--clear-groups", "--no-new-privs"},
	}
}
