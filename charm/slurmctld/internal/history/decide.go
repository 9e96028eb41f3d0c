package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
)

// Facts is the cluster as one pass sees it, and the record to compare that with.
type Facts struct {
	Now      time.Time
	Record   fact.Of[Record]
	Evidence Evidence
	Slurm    *live.Slurm
	Planned  *membership.Result

	ModelUUID string
	Goal      model.Goal
	Primary   string
	IsPrimary bool

	// Options has a digest of each part of the settings that slurmctld has loaded, and Refused what it has refused.
	Options map[string]string
	Refused []string
	// Accounting is set while slurmctld uses slurmdbd.
	Accounting bool
	// AuthKeyID names the signing key. TokenKey is the JWT key, if that has been read.
	AuthKeyID, TokenKey string
	KeysSpread          KeysSpread
	Restore             Restore
	// Accounts has the latest changes to the accounting database. The history may have some of them already.
	Accounts []NumberedEvent
}

// NumberedEvent is an event that another subject has saved. Each has a higher number than the one before it.
type NumberedEvent struct {
	Number int64
	Event  report.Event
}

// Restore is what the latest restore has done.
type Restore struct {
	// Lost and Held give each owner's jobs.
	Lost, Held   map[string][]string
	Reservations []string
}

// diff finds the events between the stored snapshot and the facts.
type diff struct {
	Facts
	// isFirst is set if there is no snapshot yet, and so nothing to compare with.
	isFirst bool
	was, is Snapshot
	events  []report.Event
}

// Decide returns the steps that record what has happened, and the snapshot from then on.
// evicted lists the jobs that the evict action is about to requeue, which even a standby records.
func Decide(f Facts, evicted []uint32) (Snapshot, step.Plan) {
	var plan step.Plan
	record, err := f.Record.Get()
	if !f.Slurm.Known || err != nil || !f.IsPrimary && len(evicted) == 0 {
		return record.Snapshot, plan
	}
	f.Now = f.Now.UTC().Truncate(time.Second)
	d := &diff{Facts: f, isFirst: record.Snapshot.Primary == "", was: record.Snapshot}
	d.compareController()
	d.comparePartitions()
	d.compareNodes()
	d.compareJobs(evicted)
	d.addAccountChanges()
	mustClose := d.findLostJobs()

	save := Save{Was: record, Next: Record{Latest: record.Latest, Snapshot: d.is}}
	if len(d.events) > 0 {
		save.Next.Latest = Batch{Version: batchVersion, Number: record.Latest.Number + 1, Events: d.events}
	}
	if len(d.events) > 0 || !d.is.Equal(d.was) {
		plan.Do(save)
	}
	if mustClose {
		plan.Do(CloseRunaways{})
	}
	return d.is, plan
}

func (d *diff) add(event report.Event) {
	event.Time = event.Time.UTC()
	// Slurm's clock may be ahead, but no event is newer than its pass.
	if event.Time.IsZero() || event.Time.After(d.Now) {
		event.Time = d.Now
	}
	d.events = append(d.events, event)
}

func (d *diff) compareController() {
	d.snapController()
	was := &d.was
	is := &d.is
	switch {
	case was.Restored:
		d.addRestore()
		return
	case d.isFirst:
		d.add(report.Event{Kind: report.Begin, Cause: "the history begins here, on " + is.Primary})
		return
	}
	if is.Primary != was.Primary {
		cause := "which is being removed"
		if d.Goal.Stays(was.Primary) {
			cause = "which stopped answering"
		}
		d.add(report.Event{Kind: report.Failover, Cause: fmt.Sprintf("%s took control from %s, %s", is.Primary, was.Primary, cause)})
	}
	if is.AuthKey != was.AuthKey {
		d.add(report.Event{Kind: report.Rotation, Cause: "an operator ran rotate-auth-key, and the daemons now sign with the new key"})
	}
	if is.TokenKey != was.TokenKey && was.TokenKey != "" {
		d.add(report.Event{Kind: report.Rotation, Cause: "the JWT key was replaced, which ends every earlier token"})
	}
	for _, refusal := range is.Refused {
		if !slices.Contains(was.Refused, refusal) {
			d.add(report.Event{Kind: report.Rollback, Cause: refusal})
		}
	}
	if cause := d.whyLoaded(); cause != "" {
		d.add(report.Event{Time: is.Started, Kind: report.Reconfigure, Cause: cause})
	}
}

func (d *diff) snapController() {
	d.is = Snapshot{
		Model:      d.ModelUUID,
		Primary:    d.Primary,
		Started:    d.Slurm.Started.UTC(),
		Layout:     d.Slurm.Loaded.Layout,
		Settings:   d.Slurm.Loaded.Settings,
		Options:    d.was.Options,
		Refused:    d.Refused,
		AuthKey:    d.AuthKeyID,
		TokenKey:   d.was.TokenKey,
		KeysSpread: d.KeysSpread,
	}
	if d.TokenKey != "" {
		d.is.TokenKey = conffile.Digest(d.TokenKey)
	}
	if d.is.Settings != d.was.Settings {
		d.is.Options = d.Options
	}
}

// whyLoaded returns why slurmctld has read its files again, or "" if it has not.
func (d *diff) whyLoaded() string {
	var changed []string
	for _, option := range slices.Sorted(maps.Keys(d.is.Options)) {
		if d.is.Options[option] != d.was.Options[option] {
			changed = append(changed, option)
		}
	}
	if len(changed) == 0 && d.is.Settings != d.was.Settings {
		changed = append(changed, "the charm's own settings")
	}
	if d.is.Layout != d.was.Layout {
		changed = append(changed, "the nodes or the partitions")
	}
	switch {
	case len(changed) > 0:
		return "a change of " + strings.Join(changed, ", and of ")
	case !d.is.Started.Equal(d.was.Started) && d.is.Primary == d.was.Primary:
		return "slurmctld was restarted or reconfigured with the same files"
	}
	return ""
}

func (d *diff) addAccountChanges() {
	d.is.LastAccountChange = d.was.LastAccountChange
	for _, change := range d.Accounts {
		if change.Number > d.is.LastAccountChange {
			d.add(change.Event)
			d.is.LastAccountChange = change.Number
		}
	}
}

func (d *diff) comparePartitions() {
	d.is.Partitions = map[string]string{}
	d.is.Closing = map[string]time.Time{}
	for _, partition := range d.Planned.Partitions {
		if partition.Closing {
			d.is.Closing[partition.Name] = cmp.Or(d.was.Closing[partition.Name], d.Now)
		}
	}
	for _, partition := range d.Slurm.Partitions {
		name := partition.Name
		now := string(partition.State)
		d.is.Partitions[name] = now
		before, wasThere := d.was.Partitions[name]
		switch {
		case d.isFirst || before == now:
		case !wasThere:
			d.add(report.Event{Kind: report.Join, Partition: name, Cause: "the model has this partition now; it is " + now})
		case !d.is.Closing[name].IsZero():
			d.add(report.Event{Kind: report.SetPartition, Partition: name, Cause: "it is " + now + ", since the model no longer has it"})
		default:
			d.add(report.Event{Kind: report.SetPartition, Partition: name, Cause: "it was set from " + before + " to " + now})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.was.Partitions)) {
		if d.is.Partitions[name] == "" {
			d.add(report.Event{Kind: report.Remove, Partition: name, Cause: "the model no longer has this partition, and no job record names it"})
		}
	}
}

// BlockedSince returns when the oldest removal that something holds up began, or the zero time.
func (s Snapshot) BlockedSince(planned *membership.Result) (oldest time.Time) {
	note := func(since time.Time, blockers []membership.Blocker) {
		if len(blockers) > 0 && !since.IsZero() && (oldest.IsZero() || since.Before(oldest)) {
			oldest = since
		}
	}
	for i := range planned.Nodes {
		note(s.Leaving[planned.Nodes[i].Name], planned.Nodes[i].Blockers)
	}
	for _, partition := range planned.Partitions {
		note(s.Closing[partition.Name], partition.Blockers)
	}
	return oldest
}
