package health

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
)

// MetadataPath is the file that describes the node to its checks, prologs and jobs.
const MetadataPath = "/etc/muster/node.env"

// The variables of [MetadataPath] that the checks read.
const (
	NodeNameVariable     = "MUSTER_NODE_NAME"
	UnitVariable         = "MUSTER_UNIT"
	RealMemoryVariable   = "MUSTER_REAL_MEMORY"
	MemSpecLimitVariable = "MUSTER_MEM_SPEC_LIMIT"
)

// Variable is one line of [MetadataPath]. Its name is a shell's.
type Variable struct{ Name, Value string }

// Metadata is the content of [MetadataPath].
type Metadata []Variable

// Inside single quotes a shell expands nothing, and only the quote itself needs care.
const escapedQuote = `'\''`

var quoter = strings.NewReplacer("'", escapedQuote, "\n", " ", "\x00", "")

func (m Metadata) render() []byte {
	text := []byte("# Written by Muster; changes are lost. Add your own with the node-metadata option.\n")
	for _, v := range m {
		text = fmt.Appendf(text, "%s='%s'\n", v.Name, quoter.Replace(v.Value))
	}
	return text
}

func readMetadata(h host.Host) (Metadata, error) {
	data, err := h.ReadFile(MetadataPath)
	if err != nil {
		return nil, fmt.Errorf("cannot read the node's metadata: %w", err)
	}
	var m Metadata
	for line := range strings.Lines(string(data)) {
		if name, quoted, found := strings.Cut(line, "='"); found && !strings.HasPrefix(name, "#") {
			m = append(m, Variable{Name: name, Value: strings.ReplaceAll(strings.TrimSuffix(quoted, "'\n"), escapedQuote, "'")})
		}
	}
	return m, nil
}

func (m Metadata) get(name string) string {
	for _, v := range m {
		if v.Name == name {
			return v.Value
		}
	}
	return ""
}

func (m Metadata) number(name string) (int64, error) {
	n, err := strconv.ParseInt(m.get(name), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s has no number for %s", MetadataPath, name)
	}
	return n, nil
}

func (m Metadata) environment() []string {
	env := []string{"SLURMD_NODENAME=" + m.get(NodeNameVariable)}
	for _, v := range m {
		env = append(env, v.Name+"="+v.Value)
	}
	return env
}
