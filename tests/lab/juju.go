package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// ClientMachine is the machine on which the juju client is logged in.
	ClientMachine = "client"
	// ControllerMachine is the machine that runs the Juju controller.
	ControllerMachine = "controller"

	controllerName = "lab"
	apiPort        = 17070
)

// Bootstrap boots [ClientMachine] and [ControllerMachine], and starts a controller with no models.
func (l *Lab) Bootstrap(ctx context.Context) error {
	var client, controller *Machine
	var group errgroup.Group
	group.Go(func() (err error) {
		client, err = l.NewMachine(ctx, ClientMachine, Bare)
		return err
	})
	group.Go(func() (err error) {
		controller, err = l.NewMachine(ctx, ControllerMachine, Bare)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}

	if l.Platform.Juju == Juju3 {
		if err := controller.WriteFile(ctx, "/usr/bin/snap", []byte(recipe("snap")), 0o755); err != nil {
			return err
		}
	}
	const (
		charm    = Shared + "/juju-controller.charm"
		metadata = Shared + "/no-metadata"
	)
	if err := writeControllerCharm(l.HostPath(charm)); err != nil {
		return fmt.Errorf("cannot write the controller's charm: %w", err)
	}
	if err := os.MkdirAll(l.HostPath(metadata+"/tools"), 0o755); err != nil {
		return fmt.Errorf("cannot bootstrap: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	_, err := client.Run(ctx, "juju", "bootstrap", l.Platform.Juju.Cloud()+"/ubuntu@"+controller.Address.String(), controllerName,
		"--controller-charm-path", charm,
		// Finding no agent there, Juju uploads the one beside the client.
		"--metadata-source", metadata,
		"--config", "enable-os-refresh-update=false", "--model-default", "enable-os-refresh-update=false",
		"--config", "enable-os-upgrade=false", "--model-default", "enable-os-upgrade=false",
		"--model-default", "default-base=ubuntu@"+Base,
		"--model-default", "charmhub-url=http://127.0.0.1:9")
	return err
}

// Juju runs the juju client, or a plugin in the bin of [Shared], and returns its standard output.
// It tries again when the upload of a charm under [Shared] meets the fault that [Respin] describes.
func (l *Lab) Juju(ctx context.Context, args ...string) (string, error) {
	client, err := l.Machine(ClientMachine)
	if err != nil {
		return "", err
	}
	for attempt := 1; ; attempt++ {
		out, err := client.Run(ctx, append([]string{"juju"}, args...)...)
		if err == nil || attempt == UploadAttempts || !l.RespinAfter(err.Error(), "/root", args) {
			return out, err
		}
	}
}

var createdMachine = regexp.MustCompile(`created machine (\d+)`)

// Enlist adds a machine to a model and returns the id that Juju gave it.
func (l *Lab) Enlist(ctx context.Context, model string, m *Machine) (string, error) {
	client, err := l.Machine(ClientMachine)
	if err != nil {
		return "", err
	}
	for {
		out, err := client.Command(ctx, "JUJU_MODEL="+model, "juju", "add-machine", "ssh:ubuntu@"+m.Address.String()).CombinedOutput()
		if match := createdMachine.FindSubmatch(out); err == nil && match != nil {
			return string(match[1]), nil
		}
		// Of two machines that are added to a model at the same moment, Juju 3 takes only one.
		if !bytes.Contains(out, []byte("cannot add a new machine: transaction aborted")) {
			return "", fmt.Errorf("cannot add %s to Juju: %s", m.Name, Tail(string(out), 20))
		}
	}
}

// Login is what a client of Juju's API on the host needs to connect.
type Login struct {
	Address, CACert, User, Password string
}

// Login forwards the controller's API to the host's loopback, until ctx ends.
func (l *Lab) Login(ctx context.Context) (Login, error) {
	out, err := l.Juju(ctx, "show-controller", controllerName, "--show-password", "--format=json")
	if err != nil {
		return Login{}, err
	}
	var controllers map[string]struct {
		Details struct {
			CACert string `json:"ca-cert"`
		} `json:"details"`
		Account struct {
			User     string `json:"user"`
			Password string `json:"password"`
		} `json:"account"`
	}
	if err := json.Unmarshal([]byte(out), &controllers); err != nil {
		return Login{}, fmt.Errorf("cannot read the controller's details: %w", err)
	}
	controller, err := l.Machine(ControllerMachine)
	if err != nil {
		return Login{}, err
	}
	address, err := controller.Forward(ctx, netip.AddrPortFrom(controller.Address, apiPort))
	shown := controllers[controllerName]
	return Login{Address: address, CACert: shown.Details.CACert, User: shown.Account.User, Password: shown.Account.Password}, err
}

// RestartAgent restarts the machine's Juju agent, ending any hook that is running. The lab's Juju
// needs this to run relation-joined when two applications are related for a second time.
func (m *Machine) RestartAgent(ctx context.Context) error {
	_, err := m.Run(ctx, "systemctl", "restart", "juju*-machine-*.service")
	return err
}
