package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
)

// telling finds the events between what the history has seen and the world.
type telling struct {
	w *pass.World
	c *cluster
	// first is set if there is no history yet, and so nothing to compare with.
	first   bool
	now     time.Time
	was, is pass.Seen
	events  []report.Event
}

// record adds the step that notes what has happened, and returns the cluster as it is then told.
// evicted lists the jobs whose requeue the decision asks for.
func record(w *pass.World, c *cluster, d *pass.Decision, evicted ...uint32) pass.Seen {
	history := w.Disk.History
	if !w.Slurm.Known || w.Disk.HistoryErr != nil || !w.IsPrimary() && len(evicted) == 0 {
		return history.Seen
	}
	t := &telling{w: w, c: c, first: history.Seen.Primary == "", now: w.Now.UTC().Truncate(time.Second), was: history.Seen}
	t.tellController()
	t.tellPartitions()
	t.tellNodes()
	t.tellJobs(evicted)
	mustClose := t.tellLostJobs()
	step := pass.Record{Why: "the history lacks these changes", Was: history, Next: pass.History{Latest: history.Latest, Seen: t.is}}
	if len(t.events) > 0 {
		step.Next.Latest = pass.Batch{Version: pass.HistoryVersion, Number: history.Latest.Number + 1, Events: t.events}
	}
	if len(t.events) > 0 || !t.is.Equal(t.was) {
		d.Steps = append(d.Steps, step)
	}
	if mustClose {
		d.Steps = append(d.Steps, pass.CloseRecords{Why: "accounting shows lost jobs as unfinished"})
	}
	return t.is
}

func (t *telling) tell(event report.Event) {
	// A reason may be older than the clock allows, but no event is newer than its pass.
	if event.Time = event.Time.UTC(); event.Time.IsZero() || event.Time.After(t.now) {
		event.Time = t.now
	}
	t.events = append(t.events, event)
}

func (t *telling) tellController() {
	w, was, is := t.w, &t.was, &t.is
	is.Primary, is.Started, is.Layout, is.Settings = w.Primary(), w.Slurm.Started.UTC(), w.Slurm.Loaded.Layout, w.Slurm.Loaded.Settings
	is.AuthKey, is.TokenKey, is.Options = w.Keys.Auth.KeyID, was.TokenKey, was.Options
	is.Model = w.Backups.Model
	is.KeysSpread = keysSpread(w)
	if key := w.Keys.Token.Key; key != "" {
		is.TokenKey = conffile.Digest(key)
	}
	if is.Refused = slices.Sorted(maps.Values(t.c.options.record.Refused)); is.Settings != was.Settings {
		is.Options = t.loadedOptions()
	}
	if was.Restored {
		t.tellRestore()
		return
	} else if t.first {
		t.tell(report.Event{Kind: report.Begin, Cause: "the history begins here, on " + is.Primary})
		return
	}
	if is.Primary != was.Primary {
		cause := map[bool]string{true: "which stopped answering", false: "which is being removed"}[stays(w, was.Primary)]
		t.tell(report.Event{Kind: report.Failover, Cause: fmt.Sprintf("%s took control from %s, %s", is.Primary, was.Primary, cause)})
	}
	if is.AuthKey != was.AuthKey {
		t.tell(report.Event{Kind: report.Rotation, Cause: "an operator ran rotate-auth-key, and the daemons now sign with the new key"})
	}
	if is.TokenKey != was.TokenKey && was.TokenKey != "" {
		t.tell(report.Event{Kind: report.Rotation, Cause: "the JWT key was replaced, which ends every earlier token"})
	}
	for _, refusal := range is.Refused {
		if !slices.Contains(was.Refused, refusal) {
			t.tell(report.Event{Kind: report.Rollback, Cause: refusal})
		}
	}
	if cause := t.whyLoaded(); cause != "" {
		t.tell(report.Event{Time: is.Started, Kind: report.Reconfigure, Cause: cause})
	}
}

func (t *telling) loadedOptions() map[string]string {
	values := t.w.Disk.LastGood()
	if t.w.Slurm.Loaded.Settings == t.c.ids.Settings {
		values = t.c.options.values
	}
	globals, _ := values.SlurmConf.Value.Globals.Lines()
	cgroup, _ := values.Cgroup.Value.Lines()
	return map[string]string{
		string(pass.SlurmConfOption): conffile.Digest(globals), string(pass.CgroupOption): conffile.Digest(cgroup),
		string(pass.SiteOption): conffile.Digest(values.Site.Text), "accounting": conffile.Digest(values.Accounting, values.AccountingBackup),
		"the keys": conffile.Digest(t.w.Keys.Auth.State(), values.TokenKey),
	}
}

// whyLoaded returns why slurmctld has read its files again, or "" if it has not.
func (t *telling) whyLoaded() string {
	var changed []string
	for _, option := range slices.Sorted(maps.Keys(t.is.Options)) {
		if t.is.Options[option] != t.was.Options[option] {
			changed = append(changed, option)
		}
	}
	if len(changed) == 0 && t.is.Settings != t.was.Settings {
		changed = append(changed, "the charm's own settings")
	}
	if t.is.Layout != t.was.Layout {
		changed = append(changed, "the nodes or the partitions")
	}
	switch {
	case len(changed) > 0:
		return "a change of " + strings.Join(changed, ", and of ")
	case !t.is.Started.Equal(t.was.Started) && t.is.Primary == t.was.Primary:
		return "slurmctld was restarted or reconfigured with the same files"
	}
	return ""
}

func (t *telling) tellPartitions() {
	t.is.Partitions, t.is.Closing = map[string]string{}, map[string]time.Time{}
	for _, partition := range t.c.plan.Partitions {
		if partition.Closing {
			t.is.Closing[partition.Name] = cmp.Or(t.was.Closing[partition.Name], t.now)
		}
	}
	for _, partition := range t.w.Slurm.Partitions {
		name, state := partition.Name, string(partition.State)
		t.is.Partitions[name] = state
		switch before, known := t.was.Partitions[name]; {
		case t.first || before == state:
		case !known:
			t.tell(report.Event{Kind: report.Join, Partition: name, Cause: "the model has this partition now; it is " + state})
		case !t.is.Closing[name].IsZero():
			t.tell(report.Event{Kind: report.SetPartition, Partition: name, Cause: "it is " + state + ", since the model no longer has it"})
		default:
			t.tell(report.Event{Kind: report.SetPartition, Partition: name, Cause: "it was set from " + before + " to " + state})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.was.Partitions)) {
		if t.is.Partitions[name] == "" {
			t.tell(report.Event{Kind: report.Remove, Partition: name, Cause: "the model no longer has this partition, and no job record names it"})
		}
	}
}

// blockedSince returns when the oldest removal that something holds up began, or the zero time.
func blockedSince(plan membership.Result, seen pass.Seen) (oldest time.Time) {
	note := func(since time.Time, blockers []membership.Blocker) {
		if len(blockers) > 0 && !since.IsZero() && (oldest.IsZero() || since.Before(oldest)) {
			oldest = since
		}
	}
	for i := range plan.Nodes {
		note(seen.Leaving[plan.Nodes[i].Name], plan.Nodes[i].Blockers)
	}
	for _, partition := range plan.Partitions {
		note(seen.Closing[partition.Name], partition.Blockers)
	}
	return oldest
}
