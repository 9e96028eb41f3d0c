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
const (
	subnet    = "10.77.0.0/16"
	firstHost = "10.77.0.10"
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
	)
}

// claimAddress takes the next address. None is used twice, so a removed machine stays unreachable.
func (l *Lab) claimAddress() (netip.Addr, error) {
	for address := netip.MustParseAddr(firstHost); ; address = address.Next() {
		if err := os.Mkdir(l.path("addresses", address.String()), 0o755); !errors.Is(err, fs.ErrExist) {
			return address, err
		}
	}
}

func (m *Machine) plugIn(ctx context.Context) error {
	hub, own := m.lab.hub(), m.id()
	port := fmt.Sprintf("p%x", m.Address.As4())
	prefix := netip.PrefixFrom(m.Address, netip.MustParsePrefix(subnet).Bits())
	return ip(ctx,
		[]string{"netns", "add", own},
		[]string{"-n", hub, "link", "add", port, "up", "master", "lan", "type", "veth", "peer", "name", "eth0", "netns", own},
		[]string{"-n", own, "address", "add", prefix.String(), "dev", "eth0"},
		[]string{"-n", own, "link", "set", "lo", "up"},
	)
}

// setLink keeps the host's kernel from answering for a machine that is off.
func (m *Machine) setLink(ctx context.Context, state string) error {
	return run(ctx, "ip", "-n", m.id(), "link", "set", "eth0", state)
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

// inNamespace must have a goroutine to itself: if the thread cannot return, it ends with it.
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
	if err = unix.Setns(int(away.Fd()), unix.CLONE_NEWNET); err == nil {
		err = do()
	}
	if unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil {
		runtime.UnlockOSThread()
	}
	return err
}
