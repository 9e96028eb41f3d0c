package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Every lab uses the same addresses, each in namespaces of its own.
var (
	lan       = netip.MustParsePrefix("10.77.0.0/16")
	firstHost = netip.MustParseAddr("10.77.0.10")
	// LAN6 is on the same link as every machine's IPv4 address. Only [DualStack] machines have an address in it.
	LAN6 = netip.MustParsePrefix("fd77::/64")
	// Fabric is a second network, of IPv6 alone, between the [DualStack] machines.
	Fabric = netip.MustParsePrefix("fd78::/64")
)

// hub names the namespace that holds the bridge. Names have no dots, so no two can collide.
func (l *Lab) hub() string { return "muster." + l.name }

func namespacePath(name string) string { return "/run/netns/" + name }

func ip(ctx context.Context, commands ...[]string) error {
	for _, args := range commands {
		if err := run(ctx, "ip", args...); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) createNetwork(ctx context.Context) error {
	return ip(ctx,
		[]string{"netns", "add", l.hub()},
		[]string{"-n", l.hub(), "link", "add", "lan", "up", "type", "bridge"},
		[]string{"-n", l.hub(), "link", "add", "fabric", "up", "type", "bridge"},
	)
}

// claimAddress takes the next address. None is used twice, so a removed machine stays unreachable.
func (l *Lab) claimAddress() (netip.Addr, error) {
	for address := firstHost; ; address = address.Next() {
		if err := os.Mkdir(l.path("addresses", address.String()), 0o755); !errors.Is(err, fs.ErrExist) {
			return address, err
		}
	}
}

func (m *Machine) plugIn(ctx context.Context) error {
	own := m.id()
	if err := ip(ctx, []string{"netns", "add", own}, []string{"-n", own, "link", "set", "lo", "up"}, m.cable("eth0", "lan")); err != nil {
		return err
	}
	switch {
	case m.is(VM) && m.is(DualStack):
		return errors.New("a virtual machine has IPv4 alone")
	case m.is(VM):
		return m.bridgeGuest(ctx)
	case m.is(DualStack):
		if err := ip(ctx, m.cable("eth1", "fabric")); err != nil {
			return err
		}
	}
	return ip(ctx, []string{"-n", own, "address", "add", netip.PrefixFrom(m.Address, lan.Bits()).String(), "dev", "eth0"})
}

// cable returns the command that gives the machine an interface on one of the hub's bridges.
func (m *Machine) cable(device, bridge string) []string {
	port := fmt.Sprintf("%s%x", bridge, m.Address.As4())
	return []string{"-n", m.lab.hub(), "link", "add", port, "up", "master", bridge, "type", "veth", "peer", "name", device, "netns", m.id()}
}

// AddressIn returns a [DualStack] machine's address in [LAN6] or [Fabric]. It ends like its IPv4 address.
func (m *Machine) AddressIn(network netip.Prefix) netip.Addr {
	address := network.Addr().As16()
	copy(address[14:], m.Address.AsSlice()[2:])
	return netip.AddrFrom16(address)
}

// setLink keeps the host's kernel from answering for a machine that is off.
func (m *Machine) setLink(ctx context.Context, state string) error {
	commands := [][]string{{"-n", m.id(), "link", "set", "eth0", state}}
	if m.is(DualStack) {
		commands = append(commands, []string{"-n", m.id(), "link", "set", "eth1", state})
		// Linux drops a link's IPv6 addresses when it goes down.
		for device, network := range map[string]netip.Prefix{"eth0": LAN6, "eth1": Fabric} {
			prefix := netip.PrefixFrom(m.AddressIn(network), network.Bits())
			commands = append(commands, []string{"-n", m.id(), "address", "replace", prefix.String(), "dev", device, "nodad"})
		}
	}
	return ip(ctx, commands...)
}

func deleteNamespace(name string) error {
	if !exists(namespacePath(name)) {
		return nil
	}
	return run(context.Background(), "ip", "netns", "delete", name)
}

// Dial opens a TCP connection from the machine to an IP address and port in the lab.
func (m *Machine) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	var conn net.Conn
	done := make(chan error)
	go func() {
		done <- inNamespace(namespacePath(m.id()), func() (err error) {
			conn, err = new(net.Dialer).DialContext(ctx, "tcp4", to.String())
			return err
		})
	}()
	if err := <-done; err != nil {
		return nil, fmt.Errorf("cannot dial from %s: %w", m.Name, err)
	}
	return conn, nil
}

// inNamespace runs do in a network namespace. Call it in a goroutine of its own: if the thread cannot return to its own
// namespace, it stays locked and ends with the goroutine.
func inNamespace(path string, do func() error) error {
	runtime.LockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	defer home.Close()
	away, err := os.Open(path)
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer away.Close()
	err = unix.Setns(int(away.Fd()), unix.CLONE_NEWNET)
	if err == nil {
		err = do()
	}
	if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err == nil {
		runtime.UnlockOSThread()
	}
	return err
}
