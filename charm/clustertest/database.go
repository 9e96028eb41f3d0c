package clustertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
)

var changedSince = regexp.MustCompile(`_job_table. WHERE mod_time >= (\d+)`)

// mysql simulates mysql and mysqldump. It knows only the few statements that the charm sends.
func (m *Machine) mysql(_ context.Context, cmd host.Command) (out host.Output, err error) {
	a := m.cluster.accounting
	query := string(cmd.Stdin)
	switch since := changedSince.FindStringSubmatch(query); {
	case a == nil || a.DatabaseDown:
		return failed("ERROR 2002 (HY000): Can't connect to server")
	case cmd.Name == "mysqldump":
		return out, a.dump(m, cmd.Args)
	case cmd.Input != nil:
		return out, a.load(cmd.Input)
	case query == "SHOW TABLES":
		out.Stdout = []byte("cluster_table\n")
	case since != nil:
		out.Stdout = fmt.Appendln(nil, a.countSince(since[1]))
	case strings.Contains(query, "txn_table"), strings.Contains(query, "data_length"):
		out.Stdout = []byte("0\n")
	case strings.Contains(query, "FROM cluster_table"):
		out.Stdout = []byte("muster\n")
	default:
		return failed("the simulated database does not know " + query)
	}
	return out, nil
}

func (a *Accounting) countSince(unixTime string) (count int) {
	since, _ := strconv.ParseInt(unixTime, 10, 64)
	for _, arrived := range a.Stored {
		if arrived.Unix() >= since {
			count++
		}
	}
	return count
}

// A dump has a line for each record, and one for the accounts.
const (
	dumpLine       = "INSERT %s %d\n"
	accountsPrefix = "ACCOUNTS "
)

func (a *Accounting) dump(m *Machine, args []string) error {
	var dump []byte
	for _, record := range slices.Sorted(maps.Keys(a.Stored)) {
		dump = fmt.Appendf(dump, dumpLine, record, a.Stored[record].Unix())
	}
	dump = fmt.Appendf(dump, "%s%s\n", accountsPrefix, a.cluster.Slurm.Database().Dump())
	for _, arg := range args {
		if file, found := strings.CutPrefix(arg, "--result-file="); found {
			return afero.WriteFile(m.Juju.FS(), file, dump, 0o600)
		}
	}
	return errors.New("the simulated mysqldump needs --result-file")
}

func (a *Accounting) load(input io.Reader) error {
	script, err := io.ReadAll(input)
	clear(a.Stored)
	var accounts string
	for line := range strings.Lines(string(script)) {
		if rest, found := strings.CutPrefix(line, accountsPrefix); found {
			accounts = rest
		}
		var record string
		var arrived int64
		if _, err := fmt.Sscanf(line, dumpLine, &record, &arrived); err == nil {
			a.Stored[record] = time.Unix(arrived, 0)
		}
	}
	return errors.Join(err, a.cluster.Slurm.Database().Load([]byte(accounts)))
}
