package guard

import (
	"context"
	"errors"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/host"
)

// port is the result of connecting to slurmctld's port on another machine.
type port string

// A closed port shows that no slurmctld runs there. A silent port means that the machine is dead or cut off.
const (
	portOpen   port = "open"
	portClosed port = "closed"
	portSilent port = "silent"
)

// Machine is a controller's machine.
type Machine struct {
	Host host.Host
	// Connect tries slurmctld's port at an IP address.
	Connect func(ctx context.Context, address string) error
}

// Local returns the machine that this process runs on.
func Local() Machine { return Machine{Host: host.Local(), Connect: connect} }

func connect(ctx context.Context, address string) error {
	dialer := net.Dialer{Timeout: 2 * time.Second}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(address, strconv.Itoa(conffile.Port)))
	if err != nil {
		return err
	}
	return conn.Close()
}

// Reaches reports whether a slurmctld listens at an IP address.
func (m Machine) Reaches(ctx context.Context, address string) bool {
	return m.probe(ctx, address) == portOpen
}

func (m Machine) probe(ctx context.Context, address string) port {
	err := m.Connect(ctx, address)
	switch {
	case err == nil:
		return portOpen
	case errors.Is(err, syscall.ECONNREFUSED):
		return portClosed
	}
	return portSilent
}
