package health

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
)

// metadataPath is the file that describes the node to its checks, prologs and jobs.
const metadataPath = paths.MusterConfDir + "/node.env"

// The variables of [metadataPath] that the checks read.
const (
	nodeNameVariable     = "MUSTER_NODE_NAME"
	unitVariable         = "MUSTER_UNIT"
	realMemoryVariable   = "MUSTER_REAL_MEMORY"
	memSpecLimitVariable = "MUSTER_MEM_SPEC_LIMIT"
)

// Variable is one line of the node's metadata. Its name is valid in a shell.
type Variable struct{ Name, Value string }

// Metadata is a list of the variables that describe a node.
type Metadata []Variable

// Node is what the metadata says of a node.
type Node struct {
	Name, Partition string
	// RealMemory and MemSpecLimit are in MiB.
	RealMemory, MemSpecLimit int64
	CPUs                     uint64
	// Unit, Machine and Zone are Juju's names.
	Unit, Machine, Zone string
	// Site holds the variables of the node-metadata option.
	Site Metadata
}

func (n Node) metadata() Metadata {
	own := Metadata{
		{Name: nodeNameVariable, Value: n.Name},
		{Name: "MUSTER_PARTITION", Value: n.Partition},
		{Name: realMemoryVariable, Value: strconv.FormatInt(n.RealMemory, 10)},
		{Name: memSpecLimitVariable, Value: strconv.FormatInt(n.MemSpecLimit, 10)},
		{Name: "MUSTER_CPUS", Value: strconv.FormatUint(n.CPUs, 10)},
		{Name: unitVariable, Value: n.Unit},
		{Name: "MUSTER_MACHINE", Value: n.Machine},
		{Name: "MUSTER_ZONE", Value: n.Zone},
		{Name: "MUSTER_FORMAT_VERSION", Value: "1"},
	}
	return append(own, n.Site...)
}

// The file's format puts every value in single quotes, on one line. A library would quote only where it must.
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
	data, err := h.ReadFile(metadataPath)
	if err != nil {
		return nil, fmt.Errorf("cannot read the node's metadata: %w", err)
	}
	var m Metadata
	for line := range strings.Lines(string(data)) {
		name, quoted, isVariable := strings.Cut(line, "='")
		if !isVariable || strings.HasPrefix(name, "#") {
			continue
		}
		value := strings.ReplaceAll(strings.TrimSuffix(quoted, "'\n"), escapedQuote, "'")
		m = append(m, Variable{Name: name, Value: value})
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
		return 0, fmt.Errorf("%s has no number for %s", metadataPath, name)
	}
	return n, nil
}

func (m Metadata) environment() []string {
	env := []string{"SLURMD_NODENAME=" + m.get(nodeNameVariable)}
	for _, v := range m {
		env = append(env, v.Name+"="+v.Value)
	}
	return env
}
