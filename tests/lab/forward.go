package lab

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
)

// Forward returns an address on the host's loopback that leads, through the machine, to an address
// in the lab. It serves until ctx ends.
func (m *Machine) Forward(ctx context.Context, to netip.AddrPort) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("cannot forward to %s: %w", to, err)
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go m.relay(ctx, near, to)
		}
	}()
	return listener.Addr().String(), nil
}

func (m *Machine) relay(ctx context.Context, near net.Conn, to netip.AddrPort) {
	defer near.Close()
	far, err := m.Dial(ctx, to)
	if err != nil {
		return
	}
	defer far.Close()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	pump := func(dst, src net.Conn) {
		_, _ = io.Copy(dst, src)
		hangUp()
	}
	go pump(near, far)
	go pump(far, near)
	<-ctx.Done()
}
