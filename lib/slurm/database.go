package slurm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

var (
	// ErrDatabaseDown means that slurmdbd did not answer, or has lost its database. A change may have taken effect all the same.
	ErrDatabaseDown = errors.New("the accounting database did not answer")
	// ErrNoSuchCluster means that the database answered, and that the cluster's slurmctld has never registered with it.
	ErrNoSuchCluster = errors.New("the accounting database does not have the cluster")
)

// lostRequest are the words for a request that failed on an open connection. sacctmgr may go on after one, print
// its tables without the names of the QOS, and exit with 0.
var lostRequest = []string{"error: Getting response to", "error: Sending message type", "error: DBD_GET_", "Unable to connect to database"}

// noConnection are the words for a slurmdbd that cannot be reached.
var noConnection = []string{"Sending PersistInit msg", "failed to open persistent connection", "slurm_persist_conn_open"}

var refusals = []struct {
	phrase string
	err    error
}{
	{"Job(s) active", slurmdb.ErrInUse},
	{"can not remove the default account", slurmdb.ErrIsDefault},
	{"as their Default QOS", slurmdb.ErrInUse},
	{"no TRES known by type", slurmdb.ErrUnknownTRES},
	{"You gave a bad", slurmdb.ErrNoSuchRecord},
	{"You specified a non-existent", slurmdb.ErrNoSuchRecord},
	{"No parent account", slurmdb.ErrNoSuchRecord},
	{"No account ", slurmdb.ErrNoSuchRecord},
}

// askDatabase runs sacctmgr. The error is for a request that got no answer; a refusal is in the output.
func (c *Client) askDatabase(ctx context.Context, timeout time.Duration, args ...string) (host.Output, error) {
	out, err := c.run(ctx, timeout, "sacctmgr", args...)
	says := func(phrase string) bool { return bytes.Contains(out.Stderr, []byte(phrase)) }
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return host.Output{}, fmt.Errorf("%w: %w", ErrDatabaseDown, err)
	case err != nil:
		return host.Output{}, err
	case slices.ContainsFunc(lostRequest, says),
		out.ExitCode != 0 && (slices.ContainsFunc(noConnection, says) || errors.Is(causeOf(out.Stderr), ErrUnreachable)):
		return host.Output{}, fmt.Errorf("%w: %s", ErrDatabaseDown, complaint(out))
	}
	return out, nil
}

// refusalOf describes a change that sacctmgr has refused. It keeps the first lines, since those have the cause.
func refusalOf(out host.Output) error {
	const maxLines = 3
	text := string(out.Stderr)
	if strings.TrimSpace(text) == "" {
		text = string(out.Stdout)
	}
	var lines []string
	for line := range strings.Lines(text) {
		for _, prefix := range []string{"sacctmgr:", "error:", "Error with request:"} {
			line = strings.TrimPrefix(strings.TrimSpace(line), prefix)
		}
		line = strings.Join(strings.Fields(line), " ")
		if line != "" && len(lines) < maxLines {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return fmt.Errorf("sacctmgr exited with code %d", out.ExitCode)
	}
	words := CleanReason(strings.Join(lines, "; "))
	for _, refusal := range refusals {
		if strings.Contains(text, refusal.phrase) {
			return fmt.Errorf("%w: %s", refusal.err, words)
		}
	}
	return errors.New(words)
}

// wireNames are the spellings that every release of sacctmgr takes, where its manual's is not one.
var wireNames = map[slurmdb.Key]string{
	"MinPrioThreshold":         "MinPrioThresh",
	"MaxTRESRunMinsPerAccount": "MaxTRESRunMinsPA",
	"MaxTRESRunMinsPerUser":    "MaxTRESRunMinsPU",
}

func wireName(key slurmdb.Key) string {
	if name, found := wireNames[key]; found {
		return name
	}
	return string(key)
}
