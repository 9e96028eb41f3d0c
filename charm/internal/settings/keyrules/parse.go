package keyrules

import (
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	// MaxKeys limits the keys of one text.
	MaxKeys = 20_000
	// maxScanned limits the keys and lines that are parsed. It leaves room for MaxKeys keys whose values hold "=".
	maxScanned = 4 * MaxKeys
)

// The errors for a text that is over a limit.
var (
	ErrTooManyKeys = fmt.Errorf("the text is over the limit of %d keys", MaxKeys)
	errTooLarge    = fmt.Errorf("the text is over the limit of %d MiB", scalar.MaxBytes>>20)
)

// Parse is [slurmconf.Parse] for a text within the limits.
func Parse(text string) ([]slurmconf.Params, error) {
	if len(text) > scalar.MaxBytes {
		return nil, errTooLarge
	}
	records, err := slurmconf.Parse(text)
	count := 0
	for _, record := range records {
		count += len(record)
	}
	if count > MaxKeys {
		return nil, ErrTooManyKeys
	}
	return records, err
}

// ScanWithin is [slurmconf.Scan], but parses no file that would take the whole over the limits. A file counts
// each time that it is included.
func ScanWithin(text string, open func(name string) (string, error)) (records []slurmconf.Params, faults []error) {
	var used budget
	if err := used.add(text); err != nil {
		return nil, []error{err}
	}
	var over error
	records, faults = slurmconf.Scan(text, func(name string) (string, error) {
		included, err := open(name)
		if over == nil {
			over = used.add(included)
		}
		if over != nil {
			return "", nil
		}
		return included, err
	})
	if over != nil {
		return nil, []error{fmt.Errorf("with the files that it includes, %w", over)}
	}
	return records, faults
}

// budget is how much text has been taken for parsing.
type budget struct{ bytes, keys int }

func (b *budget) add(text string) error {
	b.bytes += len(text)
	if b.bytes > scalar.MaxBytes {
		return errTooLarge
	}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if content := strings.TrimSpace(line); content != "" && content[0] != '#' {
			b.keys += max(1, strings.Count(content, "="))
		}
	}
	if b.keys > maxScanned {
		return ErrTooManyKeys
	}
	return nil
}
