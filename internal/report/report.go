// Package report is what the controller's plan action returns, and the plugin reads.
//
// A release may add keys to the JSON without raising its version.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Version is the version of the plan's JSON. It rises when a plugin and a charm of different releases would misread
// each other. Each side then refuses the other, so neither needs code for an older partner.
const Version = 2

// ErrNewer marks a plan whose version is later than [Version]. Its text is the remedy.
var ErrNewer = errors.New("install the plugin of the charm's release")

// Plan is the state of a cluster and what the next pass would do to it.
type Plan struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	// SlurmError is set if Slurm did not answer. States, jobs and blockers are then missing, not empty.
	SlurmError string `json:"slurm-error,omitempty"`
	// Problems are what the operator should know about settings and the controller itself.
	Problems []string `json:"problems"`
	// NextPass lists every step of the next pass, in order. Steps, Load and KeyStep give some of the
	// same steps in fields that a program can read.
	NextPass []PassStep `json:"next-pass,omitempty"`
	// Changes are the details of what the next pass writes to slurm.conf and the files beside it.
	Changes []Change `json:"changes"`
	// Steps are the commands to Slurm that come before the changes.
	Steps []Step `json:"steps"`
	// Load is set if the next pass has slurmctld start, restart or reconfigure. If that is due and is left
	// to a later pass, LoadWaits says why.
	Load      *Step  `json:"load,omitempty"`
	LoadWaits string `json:"load-waits,omitempty"`
	// KeyStep is set if the next pass takes a step in a key rotation, and says why.
	KeyStep string `json:"key-step,omitempty"`

	// InControl is the unit whose slurmctld is in control. SharedState is its StateSaveLocation, if that is on
	// shared storage, and Standbys then lists the other controller units.
	InControl   string    `json:"in-control,omitempty"`
	SharedState string    `json:"shared-state,omitempty"`
	Standbys    []Standby `json:"backups,omitempty"`

	Partitions []Partition     `json:"partitions"`
	Nodes      []Node          `json:"nodes"`
	SetAside   []Contradiction `json:"set-aside"`
	Stranded   []Job           `json:"stranded"`
	// Running holds the live jobs of the nodes that the action's nodes parameter named.
	Running []Job `json:"running,omitempty"`
	// Accounts is set if the option accounts is, and the database has answered.
	Accounts *PlannedAccounts `json:"accounts,omitempty"`
	// Demand is set if the action's demand parameter named an application.
	Demand *Demand `json:"demand,omitempty"`
}

// Standby is a controller that takes over if the one in control fails. Slurm calls it a backup controller.
type Standby struct {
	Unit  string `json:"unit"`
	Ready bool   `json:"ready"`
	// Problem is why it is not ready.
	Problem string `json:"problem,omitempty"`
}

// Control says who is in control, and whether a standby is ready. It is "" if the plan names no unit.
func (p Plan) Control() string {
	if p.InControl == "" {
		return ""
	}
	parts := []string{p.InControl + " is in control"}
	for _, standby := range p.Standbys {
		if standby.Ready {
			parts = append(parts, "backup "+standby.Unit+" is ready")
		} else {
			parts = append(parts, "backup "+standby.Unit+" is not ready")
		}
	}
	if len(p.Standbys) == 0 {
		parts = append(parts, "there is no backup")
	}
	return strings.Join(parts, "; ")
}

// Change is one difference between slurm.conf as it is and as it should be.
type Change struct {
	// Op is add, remove or change. Kind is nodes, partition, file or settings.
	Op   string `json:"op"`
	Kind string `json:"kind"`
	// Name is a hostlist for nodes.
	Name   string `json:"name"`
	Detail string `json:"detail,omitempty"`
}

// PassStep is one thing that the next pass does, in words.
type PassStep struct {
	// What is in the imperative, such as "restart slurmctld".
	What string `json:"what"`
	Why  string `json:"why"`
	// Routine is set if every pass takes the step, which changes nothing once things are as they should be.
	Routine bool `json:"routine,omitempty"`
}

// Step is one command to Slurm.
type Step struct {
	Action string `json:"action"`
	// Target is a hostlist, a partition or a job id.
	Target string `json:"target"`
	// Detail is the reason or the state that is set.
	Detail string `json:"detail,omitempty"`
	// Why is the controller's reason for the step.
	Why string `json:"why,omitempty"`
}

// Partition is where one partition stands.
type Partition struct {
	Name    string `json:"name"`
	State   string `json:"state"`
	Default bool   `json:"default,omitempty"`
	// Site is set for a partition that slurm-conf-parameters defines.
	Site    bool `json:"site,omitempty"`
	Closing bool `json:"closing,omitempty"`
	// Nodes is a hostlist.
	Nodes string `json:"nodes"`
	Blocked
}

// Node is where one node stands.
type Node struct {
	Name     string `json:"name"`
	Unit     string `json:"unit,omitempty"`
	Hostname string `json:"hostname,omitempty"`
	// Overrides is what the set-node-config action has set.
	Overrides string `json:"overrides,omitempty"`
	// Partition is the node's application, which may have no partition of its own.
	Partition string `json:"partition,omitempty"`
	// Phase is new, active, draining, purging or foreign.
	Phase string `json:"phase"`
	// State is Slurm's, such as IDLE+DRAIN, and empty if Slurm does not have the node.
	State string `json:"state,omitempty"`
	// Holder is muster, slurm or operator while the node is out of service, and Reason is theirs.
	Holder string `json:"holder,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Cause is why Muster wants the node out of service, even while an operator's reason shows.
	Cause        string `json:"cause,omitempty"`
	Unconfigured bool   `json:"unconfigured,omitempty"`
	// Responding is set while slurmd is registered and answers.
	Responding bool      `json:"responding,omitempty"`
	BootTime   time.Time `json:"boot-time,omitzero"`
	// SlurmVersion is what slurmd last registered with.
	SlurmVersion string `json:"slurm-version,omitempty"`
	// Unhealthy is what the node's health checks found. Spared is set if health-drain-limit keeps the node in service.
	Unhealthy string `json:"unhealthy,omitempty"`
	Spared    bool   `json:"spared,omitempty"`
	// Maintenance and Tag are what the set-maintenance action left.
	Maintenance bool   `json:"maintenance,omitempty"`
	Tag         string `json:"tag,omitempty"`
	// Jobs counts the live jobs. FreeBy is when the last should end, and zero if one has no limit.
	Jobs   int       `json:"jobs,omitempty"`
	FreeBy time.Time `json:"free-by,omitzero"`
	Conclusions
	Blocked
}

// Conclusions is what the controller makes of a node's state, so that no reader needs a rule of its own.
type Conclusions struct {
	// InService is set if the node takes jobs.
	InService bool `json:"in-service,omitempty"`
	// Busy is set while a job is on the node, or is not yet cleared from it.
	Busy bool `json:"busy,omitempty"`
	// Empty is set once a node that is leaving, changing or in maintenance has no job and can get none.
	Empty bool `json:"empty,omitempty"`
	// Leaving is set once the node's unit has gone, or has begun to.
	Leaving bool `json:"leaving,omitempty"`
}

// Blocked is what keeps a node or a partition from leaving or changing.
type Blocked struct {
	Blockers []Blocker `json:"blockers,omitempty"`
	// MoreBlockers counts those left out of a long list.
	MoreBlockers int `json:"more-blockers,omitempty"`
}

// Blocker is a job record or a reservation, with the way out.
type Blocker struct {
	Job         *Job         `json:"job,omitempty"`
	Reservation *Reservation `json:"reservation,omitempty"`
	Remedy      string       `json:"remedy"`
}

// Job is a job record.
type Job struct {
	ID    string `json:"id"`
	User  string `json:"user"`
	State string `json:"state"`
	// Nodes is a hostlist.
	Nodes string `json:"nodes,omitempty"`
	// End is the expected or actual end, and zero if there is none.
	End time.Time `json:"end,omitzero"`
}

// Reservation is a present or future reservation.
type Reservation struct {
	Name string    `json:"name"`
	End  time.Time `json:"end,omitzero"`
}

// Contradiction is a state that should be impossible, and was set aside.
type Contradiction struct {
	Subject string `json:"subject"`
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
}

// Decode reads the action's JSON, and refuses a later version's.
func Decode(text string) (Plan, error) {
	var plan Plan
	err := json.Unmarshal([]byte(text), &plan)
	switch {
	case plan.Version > Version:
		return Plan{}, fmt.Errorf("cannot read the plan: it has version %d and this program reads %d; %w", plan.Version, Version, ErrNewer)
	case err != nil:
		return Plan{}, fmt.Errorf("cannot read the plan: %w", err)
	}
	return plan, nil
}
