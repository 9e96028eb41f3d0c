package health

import (
	"testing"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
)

func TestStoredFormats(t *testing.T) {
	machinetest.CheckStored(t, settingsFile, Settings{Memory: true, Command: []string{"nhc", "-a"}})
	machinetest.CheckStored(t, drainFile, true)
	machinetest.CheckStored(t, stateFile, State{
		Memory: found(passed, "fine"), Site: found(failed, "no disk"), notes: notes{Undecided: "it hung"}, Admitted: true,
		SlurmOwed: true, WakeOwed: true, CheckedAt: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Inputs: "0f",
	})
}

func TestBreakdownsFormat(t *testing.T) {
	file := stateFile
	file.Path = "/health-breakdowns.json"
	machinetest.CheckStored(t, file, State{notes: notes{Breakdowns: breakdowns{Count: 2, Group: 70}}})
}

func TestDaemonFormat(t *testing.T) {
	file := stateFile
	file.Path = "/health-daemon.json"
	machinetest.CheckStored(t, file, State{notes: notes{Slurmd: slurmdNotes{
		Finding: found(failed, "it refuses"), RefusedBy: "70", RepairedAt: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC),
	}}})
}
