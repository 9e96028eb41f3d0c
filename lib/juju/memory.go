package juju

import (
	"encoding/json"
	"path/filepath"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

const (
	memoryFile    = ".reconciler.json"
	memoryVersion = 1
)

// memory is what the library keeps between runs. It is a file in the charm's folder, not unit
// state, since it must outlive a failed hook and cost no hook tool call. Losing it costs a few
// needless writes and passes.
type memory struct {
	Version int  `json:"version"`
	Dying   bool `json:"dying,omitzero"`
	// SettingUp is set from the install hook until a pass has been made for start, or for anything after it.
	SettingUp       bool   `json:"setting-up,omitzero"`
	AppStatus       Status `json:"app-status,omitzero"`
	WorkloadVersion string `json:"workload-version,omitzero"`
	// Interval is what the timer runs at, or zero.
	Interval time.Duration `json:"interval,omitzero"`
	// Requeue is the RequeueAfter in force.
	Requeue time.Duration `json:"requeue,omitzero"`
	Burst   burst         `json:"burst,omitzero"`
}

func (u *Unit) memoryPath() string { return filepath.Join(u.CharmDir(), memoryFile) }

func (u *Unit) loadMemory() {
	var stored memory
	data, err := u.Host().ReadFile(u.memoryPath())
	if err != nil {
		return
	}
	// Only version 1 has been released, and its later keys are optional, so there is nothing to migrate.
	err = json.Unmarshal(data, &stored)
	switch {
	case stored.Version > memoryVersion:
		// The charm was rolled back. Work without a memory, and leave the file to its release.
		u.memory = memory{Version: stored.Version}
	case err == nil:
		u.memory = stored
	}
	u.savedMemory = u.memory
}

func (u *Unit) saveMemory() error {
	if u.memory == u.savedMemory || u.memory.Version > memoryVersion || u.readOnly {
		return nil
	}
	u.memory.Version = memoryVersion
	data, err := json.Marshal(u.memory)
	if err != nil {
		return err
	}
	if _, err := u.Host().WriteFile(host.File{Path: u.memoryPath(), Data: data, Mode: 0o600}); err != nil {
		return err
	}
	u.savedMemory = u.memory
	return nil
}
