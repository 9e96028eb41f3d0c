package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

// usageTimeout is for one request for usage. Even a small one takes long in a database with millions of jobs.
const usageTimeout = 5 * time.Minute

// Period is the time from Since up to Until, which it does not include. Slurm counts in whole seconds.
type Period struct{ Since, Until time.Time }

// IsEmpty reports whether the period has no time in it.
func (p Period) IsEmpty() bool { return !p.Since.Before(p.Until) }

// Seconds returns the length of the period.
func (p Period) Seconds() int64 { return max(0, p.Until.Unix()-p.Since.Unix()) }

// Within returns the part of the period that lies within another.
func (p Period) Within(other Period) Period {
	return Period{Since: later(p.Since, other.Since), Until: earlier(p.Until, other.Until)}
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// timeArgument is a form that every program reads as the same instant, whatever the time zone.
func timeArgument(t time.Time) string {
	const earliest = 300 * 3600 // Slurm refuses a number below a million.
	return fmt.Sprintf("uts%d", max(t.Unix(), earliest))
}

// TRESSeconds holds an amount multiplied by seconds for each resource that Slurm tracks, such as "cpu", "gres/gpu"
// and "mem", which is in MiB.
type TRESSeconds map[string]int64

// Add adds other to t.
func (t TRESSeconds) Add(other TRESSeconds) {
	for name, seconds := range other {
		t[name] += seconds
	}
}

// GPUs returns the seconds of all GPUs. Slurm counts a GPU under its type too, or only there, as the site has asked.
func (t TRESSeconds) GPUs() int64 {
	if untyped := t["gres/gpu"]; untyped > 0 {
		return untyped
	}
	var typed int64
	for name, seconds := range t {
		if strings.HasPrefix(name, "gres/gpu:") {
			typed += seconds
		}
	}
	return typed
}

// AccountUsage returns what each account has used in a period that ends no later than now, with its sub-accounts, as
// sreport counts it. An account that has used nothing is left out.
//
// It reads job records only for the time that slurmdbd has not rolled up, so it is quick, and purged records are no loss.
func (c *Client) AccountUsage(ctx context.Context, cluster string, period Period) (map[string]TRESSeconds, error) {
	rolledUp, err := c.RolledUp(ctx, period)
	if err != nil {
		return nil, err
	}
	usage, err := c.ChargedToAccounts(ctx, rolledUp)
	if err != nil {
		return nil, err
	}
	recent := map[string]TRESSeconds{}
	for _, rest := range []Period{{period.Since, rolledUp.Since}, {rolledUp.Until, period.Until}} {
		for window, err := range c.JobWindows(ctx, rest) {
			if err != nil {
				return nil, err
			}
			for _, job := range window.Jobs {
				if job.HasAssociation {
					addTo(recent, job.Account, job.Allocated())
				}
			}
		}
	}
	if len(recent) == 0 {
		return usage, nil
	}
	parents, err := c.AccountParents(ctx, cluster)
	if err != nil {
		return nil, err
	}
	for account, used := range recent {
		for _, charged := range parents.Lineage(account) {
			addTo(usage, charged, used)
		}
	}
	return usage, nil
}

func addTo[K comparable](sums map[K]TRESSeconds, key K, more TRESSeconds) {
	if sums[key] == nil {
		sums[key] = TRESSeconds{}
	}
	sums[key].Add(more)
}

// AccountParents holds the parent of each account. That of root is "".
type AccountParents map[string]string

// Lineage returns an account and those above it, the nearest first.
func (p AccountParents) Lineage(account string) []string {
	var lineage []string
	for account != "" && len(lineage) <= len(p) {
		lineage = append(lineage, account)
		account = p[account]
	}
	return lineage
}

// AccountParents returns the parents of a cluster's accounts. Deleted accounts are among them, since their usage stays.
func (c *Client) AccountParents(ctx context.Context, cluster string) (AccountParents, error) {
	const what = "read the tree of accounts"
	if err := checkName("cluster", cluster); err != nil {
		return nil, cannot(what, err)
	}
	out, err := c.askForUsage(ctx, "sacctmgr", "--noheader", "--parsable2", "show", "associations", "withdeleted",
		"cluster="+cluster, "user=", "format=Lineage")
	if err != nil {
		return nil, cannot(what, err)
	}
	accounts := map[string]string{}
	for line := range strings.Lines(out) {
		lineage := strings.TrimSuffix(line, "\n")
		if !strings.HasPrefix(lineage, "/") {
			return nil, cannot(what, badOutput("no lineage", line))
		}
		accounts[path.Clean(lineage)] = cmp.Or(strings.Trim(path.Base(lineage), "/"), "root")
	}
	if accounts["/"] == "" {
		return nil, cannot(what, ErrNoSuchCluster)
	}
	// sreport goes by the lineage. That of a deleted account stays as it was when an account above it moves.
	parents := AccountParents{}
	for lineage, account := range accounts {
		above := path.Dir(lineage)
		for accounts[above] == "" {
			above = path.Dir(above)
		}
		parents[account] = accounts[above]
	}
	parents["root"] = ""
	return parents, nil
}

// askForUsage runs a program that reads the database. Such a program can complain, print nothing and still exit with 0.
func (c *Client) askForUsage(ctx context.Context, name string, args ...string) (string, error) {
	out, err := c.run(ctx, usageTimeout, name, args...)
	says := func(phrase string) bool { return bytes.Contains(out.Stderr, []byte(phrase)) }
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "", fmt.Errorf("%w: %w", ErrDatabaseDown, err)
	case err != nil:
		return "", err
	case slices.ContainsFunc(lostRequest, says), out.ExitCode != 0 && slices.ContainsFunc(noConnection, says):
		return "", fmt.Errorf("%w: %s", ErrDatabaseDown, lastComplaint(out))
	case out.ExitCode != 0, len(out.Stdout) == 0 && says("error") && !slices.ContainsFunc(noConnection, says):
		return "", errors.New(cmp.Or(complaint(out), fmt.Sprintf("%s exited with code %d", name, out.ExitCode)))
	}
	return string(out.Stdout), nil
}

// lastComplaint leaves out the lines before the last, which name only Slurm's own functions.
func lastComplaint(out host.Output) string {
	text := strings.TrimSpace(string(out.Stderr))
	return CleanReason(text[strings.LastIndexByte(text, '\n')+1:])
}
