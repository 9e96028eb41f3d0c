package live

import (
	"io"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
)

// logTail is the most of slurmctld's log that is read. It holds the requeues of 50,000 jobs.
const logTail = 16 << 20

// ReadLog returns the whole lines at the end of slurmctld's log, from an offset on. A log that is shorter than
// the offset has been rotated, and is read from its start. A log that cannot be read is empty.
func ReadLog(h host.Host, path string, offset int64) string {
	file, err := h.FS.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	if offset > info.Size() {
		offset = 0
	}
	start := max(offset, info.Size()-logTail)
	var text strings.Builder
	text.Grow(int(info.Size() - start))
	_, _ = io.Copy(&text, io.NewSectionReader(file, start, info.Size()-start))
	if start == offset {
		return text.String()
	}
	_, whole, _ := strings.Cut(text.String(), "\n")
	return whole
}
