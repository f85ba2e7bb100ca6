package guard

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

var errCut = errors.New("stopped, since the appliance has let go of it")

// Tether is the appliance's side of a socket that is the standard input of a guard with Orders.Tethered. It serves
// an engine that has no daemon. It hands over the program's whole environment, which the engine then cannot change
// and no command line shows, and it reports whether a guard took that. The guard stops the program once the
// socket is closed, and the kernel closes it if the appliance dies.
func Tether(socket io.ReadWriter, env []string) (taken bool) {
	if json.NewEncoder(socket).Encode(env) != nil {
		return false
	}
	n, _ := socket.Read(make([]byte, 1))
	return n == 1
}

// takeTether is the guard's side. cut is closed with the socket, and is nil without one.
func (o Orders) takeTether() (cut chan struct{}, err error) {
	if !o.Tethered {
		return nil, nil
	}
	var env []string
	if err := json.NewDecoder(os.Stdin).Decode(&env); err != nil {
		return nil, fmt.Errorf("the environment did not arrive: %w", err)
	}
	os.Clearenv()
	for _, pair := range env {
		key, value, _ := strings.Cut(pair, "=")
		if err := os.Setenv(key, value); err != nil {
			return nil, fmt.Errorf("cannot set the variable %q: %w", key, err)
		}
	}
	if _, err := os.Stdin.WriteString("\n"); err != nil {
		return nil, errCut
	}
	cut = make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		close(cut)
	}()
	return cut, nil
}
