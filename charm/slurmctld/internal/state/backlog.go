package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/lib/host"
)

// backlogName is where a slurmctld that stops keeps the accounting records that it has yet to send.
const backlogName = "dbd.messages"

// putBacklog merges a backup's unsent accounting records with those of the present state. It replaces the file by a
// rename, since a restore that is interrupted and run again keeps whatever file it finds.
func (s Store) putBacklog(file backup.File, owner host.Owner) error {
	name := s.Dir() + "/" + backlogName
	earlier, err := io.ReadAll(file.Content)
	if err != nil {
		return err
	}
	present, err := s.host.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file.Name += ".partial"
	file.Content = bytes.NewReader(joinBacklogs(earlier, present))
	if err := s.put(file, owner); err != nil {
		return err
	}
	return s.host.FS.Rename(name+".partial", name)
}

// joinBacklogs returns the earlier records, and then the later ones that are not among them.
func joinBacklogs(earlier, later []byte) []byte {
	first := splitBacklog(earlier)
	second := splitBacklog(later)
	if len(second) == 0 {
		return earlier
	}
	// The first record names the release of Slurm that wrote the file, and Slurm reads the rest in that release's
	// format. So files of different releases cannot be joined.
	if len(first) == 0 || !bytes.Equal(first[0], second[0]) {
		return later
	}
	known := map[string]bool{}
	for _, record := range first {
		known[string(record)] = true
	}
	joined := bytes.Join(first, nil)
	for _, record := range second {
		if !known[string(record)] {
			joined = append(joined, record...)
		}
	}
	return joined
}

// splitBacklog returns the records, each with its length prefix and its end mark. Like Slurm, it stops at the first
// incomplete record.
func splitBacklog(data []byte) (records [][]byte) {
	const word = 4
	const endMark = 0xDEAD3219
	for len(data) >= word {
		end := word + int(binary.NativeEndian.Uint32(data)) + word
		if end > len(data) || binary.NativeEndian.Uint32(data[end-word:]) != endMark {
			break
		}
		records = append(records, data[:end])
		data = data[end:]
	}
	return records
}
