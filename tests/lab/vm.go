package lab

import (
	"context"
	"fmt"
	"net/netip"
	"os"

	shellquote "github.com/kballard/go-shellquote"
)

// A virtual machine is a container, called its hypervisor, that runs qemu. Booting the container boots the guest, and
// cutting the container's power ends both.

const formatDisk = `
mount -t overlay overlay -o "lowerdir=$PWD/disk:$1" root
mke2fs -q -t ext4 -d root guest.img 8G
`

// makeGuestDisk writes the machine's image to a disk of its own.
func (m *Machine) makeGuestDisk(ctx context.Context) error {
	if err := buildVM(ctx, os.Stderr); err != nil {
		return err
	}
	layers, err := m.imageLayers()
	if err != nil {
		return err
	}
	cmd := hostCommand(ctx, "unshare", "--mount", "sh", "-euc", formatDisk, "format", vmImages.layer("guest")+":"+layers)
	cmd.Dir = m.path()
	_, err = Output(cmd)
	return err
}

func hypervisorLayers() string { return vmImages.layer("hypervisor") + ":" + baseImages.layer(Bare) }

// hypervisorOptions tells the container about its guest.
func (m *Machine) hypervisorOptions() []string {
	octets := m.Address.As4()
	return []string{
		"--bind=" + m.path("guest.img") + ":/srv/guest.img",
		"--setenv=GUEST_ADDRESS=" + m.Address.String(),
		"--setenv=GUEST_PREFIX=" + netip.PrefixFrom(m.Address, lan.Bits()).String(),
		fmt.Sprintf("--setenv=GUEST_MAC=52:54:00:00:%02x:%02x", octets[2], octets[3]),
	}
}

// bridgeGuest joins the guest to the hypervisor's link. The hypervisor has an address of its own, from which it sends commands.
func (m *Machine) bridgeGuest(ctx context.Context) error {
	address, err := m.lab.claimAddress()
	if err != nil {
		return err
	}
	own := m.id()
	return ip(ctx,
		[]string{"-n", own, "link", "add", "bridge0", "up", "type", "bridge"},
		[]string{"-n", own, "tuntap", "add", "tap0", "mode", "tap", "user", "0"},
		[]string{"-n", own, "link", "set", "tap0", "up", "master", "bridge0"},
		[]string{"-n", own, "link", "set", "eth0", "master", "bridge0"},
		[]string{"-n", own, "address", "add", netip.PrefixFrom(address, lan.Bits()).String(), "dev", "bridge0"},
	)
}

// inGuest returns the command with which the hypervisor runs argv on its guest.
func (m *Machine) inGuest(argv []string) []string {
	return []string{"ssh", "-S", "/run/guest/ssh", m.Address.String(), "exec " + shellquote.Join(argv...)}
}
