package health

import (
	"crypto/sha256"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
)

// Settings says which checks run.
type Settings struct {
	Memory bool `json:"memory"`
	// Command is the site's own check, as a program and its arguments.
	Command []string `json:"command,omitempty"`
}

var (
	settingsFile = stored.File[Settings]{Path: paths.RecordDir + "/health-settings.json", Version: 1}
	// stateFile lies in /run, so that a reboot removes it. A boot id would not do, since a container has that of its host.
	stateFile = stored.File[State]{Path: paths.BootDir + "/health.json", Version: 1}
	// drainFile is true while Slurm may hold a drain by these checks. Such a drain outlives a reboot.
	drainFile = stored.File[bool]{Path: paths.RecordDir + "/health-drain.json", Version: 1}
)

// Configure writes what the checks read.
func Configure(h host.Host, settings Settings, node Node) error {
	if _, err := h.WriteFile(host.File{Path: metadataPath, Data: node.metadata().render()}); err != nil {
		return err
	}
	return settingsFile.Save(h, settings)
}

// Forget removes every file of the checks, so that the machine's next unit starts afresh.
func Forget(h host.Host) error {
	return machine.RemoveFiles(h, metadataPath, settingsFile.Path, stateFile.Path, drainFile.Path)
}

// inputs is what [Configure] has written.
type inputs struct {
	settings Settings
	metadata Metadata
}

func readInputs(h host.Host) (inputs, error) {
	metadata, err := readMetadata(h)
	if err != nil {
		return inputs{}, err
	}
	settings, err := settingsFile.Load(h)
	return inputs{settings: settings, metadata: metadata}, err
}

func (in inputs) digest() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%t %q %q", in.settings.Memory, in.settings.Command, in.metadata))
	return fmt.Sprintf("%x", sum[:8])
}
