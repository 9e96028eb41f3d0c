package clustertest

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
)

// Directory is the site's users and groups, which every machine resolves alike.
type Directory struct {
	// Groups holds the members of each group. Each of them is a user, and so is each of Users.
	Groups map[string][]string
	Users  []string
	// Down makes every lookup find nothing, as when sssd cannot reach its server.
	Down bool
}

func (d *Directory) entries(database string) map[string]string {
	entries := map[string]string{}
	number := func(name string) uint32 { return 10000 + crc32.ChecksumIEEE([]byte(name))%1000000 }
	switch {
	case d.Down:
	case database == "group":
		for name, members := range d.Groups {
			entries[name] = fmt.Sprintf("%s:*:%d:%s\n", name, number(name), strings.Join(members, ","))
		}
	default:
		for _, name := range slices.Concat(append(slices.Collect(maps.Values(d.Groups)), d.Users)...) {
			entries[name] = fmt.Sprintf("%s:*:%d:100::/home/%[1]s:/bin/sh\n", name, number(name))
		}
	}
	return entries
}

// getent answers for the directory, and leaves hosts to the machine.
func (m *Machine) getent(next host.Runner) host.Runner {
	return host.RunnerFunc(func(ctx context.Context, cmd host.Command) (out host.Output, err error) {
		words := slices.DeleteFunc(slices.Clone(cmd.Args), func(arg string) bool { return arg == "--" })
		if cmd.Name != "getent" || len(words) == 0 || words[0] != "group" && words[0] != "passwd" {
			return next.Run(ctx, cmd)
		}
		names := words[1:]
		entries := m.cluster.Directory.entries(words[0])
		if len(names) == 0 {
			names = slices.Sorted(maps.Keys(entries))
		}
		for _, name := range names {
			out.Stdout = append(out.Stdout, entries[name]...)
			if entries[name] == "" {
				out.ExitCode = 2
			}
		}
		return out, nil
	})
}
