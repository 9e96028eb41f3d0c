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

// putBacklog adds a backup's unsent records to those of the present state. It writes the file whole or
// not at all, since a restore that was cut short would keep a part of it.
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
	// A file begins with the release that wrote it, and Slurm reads all the rest as that release's.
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

// splitBacklog returns each record with its length before it and its end mark after it. Like Slurm,
// it stops at the first that is not whole.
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
