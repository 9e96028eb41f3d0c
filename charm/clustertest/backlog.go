package clustertest

import (
	"encoding/binary"

	"github.com/spf13/afero"
)

// When slurmctld stops, it saves its unsent records in backlogFile. Each record lies between its length and an end mark,
// and the first record names the protocol.
const (
	backlogFile    = "/dbd.messages"
	backlogHeader  = "VER10752"
	backlogEndMark = 0xDEAD3219
)

// saveBacklog makes the file even if there is no record to put there, as Slurm does.
func (m *Machine) saveBacklog(records []string) {
	if len(records) > 0 {
		records = append([]string{backlogHeader}, records...)
	}
	var file []byte
	for _, record := range records {
		file = binary.NativeEndian.AppendUint32(file, uint32(len(record)))
		file = append(file, record...)
		file = binary.NativeEndian.AppendUint32(file, backlogEndMark)
	}
	_ = afero.WriteFile(m.Juju.FS(), m.StateDir()+backlogFile, file, 0o600)
}

// loadBacklog leaves the file, as Slurm does, so its records are sent again after a crash.
func (m *Machine) loadBacklog() (records []string) {
	file := []byte(m.ReadFile(m.StateDir() + backlogFile))
	for len(file) >= 4 {
		end := 4 + int(binary.NativeEndian.Uint32(file))
		if end+4 > len(file) {
			break
		}
		if record := string(file[4:end]); record != backlogHeader {
			records = append(records, record)
		}
		file = file[end+4:]
	}
	return records
}
