// Package machine has small helpers for the machine that a charm runs on.
package machine

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/users"
)

// Exists reports whether there is a file or folder at path.
func Exists(h host.Host, path string) bool {
	_, err := h.FS.Stat(path)
	return err == nil
}

// RemoveFiles deletes files in order, and stops at the first failure. A missing file is no failure.
func RemoveFiles(h host.Host, files ...string) error {
	for _, file := range files {
		if _, err := h.RemoveFile(file); err != nil {
			return err
		}
	}
	return nil
}

// IsContainer reports whether systemd found itself in a container.
func IsContainer(h host.Host) bool { return Exists(h, "/run/systemd/container") }

// Hostname returns the machine's name up to the first dot, which is the name that Slurm compares.
func Hostname(h host.Host) (string, error) {
	data, err := h.ReadFile("/proc/sys/kernel/hostname")
	if err != nil {
		return "", fmt.Errorf("cannot read the hostname: %w", err)
	}
	name, _, _ := strings.Cut(strings.TrimSpace(string(data)), ".")
	if name == "" {
		return "", errors.New("cannot read the hostname: it is empty")
	}
	return name, nil
}

// SlurmUser returns the ids of the user "slurm", which the packages create.
func SlurmUser(ctx context.Context, h host.Host) (host.Owner, error) {
	return users.Lookup(ctx, h, "slurm")
}

// Listens reports whether a program on the machine accepts connections at a TCP port.
func Listens(h host.Host, port int) bool {
	const listening = "0A"
	suffix := fmt.Sprintf(":%04X", port)
	for _, path := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := h.ReadFile(path)
		for line := range strings.Lines(string(table)) {
			if fields := strings.Fields(line); len(fields) > 3 && strings.HasSuffix(fields[1], suffix) && fields[3] == listening {
				return true
			}
		}
	}
	return false
}

// HasIPv4 reports whether an address is one of the machine's own.
func HasIPv4(h host.Host, address netip.Addr) bool {
	routes, _ := h.ReadFile("/proc/net/fib_trie")
	return regexp.MustCompile(`\|-- ` + regexp.QuoteMeta(address.String()) + `\s+/32 host LOCAL`).Match(routes)
}
