package slurm

import (
	"errors"
	"strconv"
	"strings"
)

const (
	nodeStart = "NodeName="
	// Slurm indents each line of a record, and the later lines of a reason further.
	fieldIndent  = "   "
	reasonIndent = fieldIndent + "       "
)

// parseNodes reads `scontrol show nodes`. If freeText is set, a record ends in raw text such as a
// comment, and the records after it may be part of that text.
func parseNodes(text string) (nodes []Node, freeText bool, err error) {
	if text == "No nodes in the system\n" {
		return nil, false, nil
	}
	body, complete := strings.CutSuffix(text, "\n\n")
	body, started := strings.CutPrefix(body, nodeStart)
	if !complete || !started {
		return nil, false, badOutput("not a list of nodes", text)
	}
	const between = "\n\n" + nodeStart
	nodes = make([]Node, strings.Count(body, between)+1)
	lists := nameLists{}
	for i := range nodes {
		var record string
		record, body, _ = strings.Cut(body, between)
		parser := nodeParser{node: &nodes[i], lists: lists}
		if err := parser.parse(record); err != nil {
			return nil, false, badOutput(err.Error(), record)
		}
		freeText = freeText || parser.freeText
	}
	return nodes, freeText, nil
}

// nodeParser reads one record. It knows a line by its first key, so that a value cannot pose as a key.
type nodeParser struct {
	node     *Node
	lists    nameLists
	freeText bool
	// The lines that every record has exactly once.
	states, times int
}

func (p *nodeParser) parse(record string) error {
	line, rest, _ := strings.Cut(record, "\n")
	p.node.Name = firstWord(line)
	for rest != "" && !p.freeText {
		line, rest, _ = strings.Cut(rest, "\n")
		if err := p.parseLine(line); err != nil {
			return err
		}
	}
	if p.node.Name == "" || p.states != 1 || p.times != 1 {
		return errors.New("incomplete node")
	}
	return nil
}

func (p *nodeParser) parseLine(line string) (err error) {
	node := p.node
	if more, ok := strings.CutPrefix(line, reasonIndent); ok {
		node.Reason += "\n" + more
		return nil
	}
	line, indented := strings.CutPrefix(line, fieldIndent)
	if !indented {
		return errors.New("stray line in a node")
	}
	switch key, value, _ := strings.Cut(line, "="); key {
	case "CPUAlloc":
		node.CPUs, err = strconv.Atoi(valueOf(value, " CPUTot="))
	case "Gres":
		node.Gres = unlessNull(value)
	case "NodeAddr":
		node.Address = firstWord(value)
		node.Hostname = valueOf(value, " NodeHostName=")
		node.SlurmdVersion = valueOf(value, " Version=")
	case "RealMemory":
		node.RealMemory, err = strconv.ParseInt(firstWord(value), 10, 64)
	case "State":
		p.states++
		node.setState(firstWord(value))
	case "Partitions":
		node.Partitions = p.lists.split(firstWord(value))
	case "BootTime":
		p.times++
		node.BootTime, err = parseTime(firstWord(value))
		if err == nil {
			node.SlurmdStartTime, err = parseTime(valueOf(value, " SlurmdStartTime="))
		}
	case "Reason":
		node.setReason(value)
	case "Comment", "Extra", "InstanceId", "InstanceType":
		p.freeText = true
	}
	return err
}

func firstWord(text string) string {
	word, _, _ := strings.Cut(text, " ")
	return word
}

// valueOf returns the word that follows marker, or "".
func valueOf(line, marker string) string {
	_, rest, _ := strings.Cut(line, marker)
	return firstWord(rest)
}

// setReason takes off the " [user@time]" that Slurm appends.
func (n *Node) setReason(text string) {
	n.Reason = text
	start := strings.LastIndex(text, " [")
	at := strings.LastIndexByte(text, '@')
	if start < 0 || at < start || !strings.HasSuffix(text, "]") {
		return
	}
	if when, err := parseTime(text[at+1 : len(text)-1]); err == nil {
		n.Reason = withoutClearedReason(n, text[:start])
		n.ReasonUser = text[start+2 : at]
		n.ReasonTime = when
	}
}

// nodeFlags holds every flag that Slurm prints. Those that say nothing of use map to none.
var nodeFlags = map[string]NodeFlags{
	"DRAIN":            FlagDrain,
	"FAIL":             FlagFail,
	"COMPLETING":       FlagCompleting,
	"NOT_RESPONDING":   FlagNotResponding,
	"INVALID_REG":      FlagInvalidRegistration,
	"REBOOT_REQUESTED": FlagRebootRequested,
	"REBOOT_ISSUED":    FlagRebootIssued,
	"POWERED_DOWN":     FlagPowerSaving,
	"POWERING_DOWN":    FlagPowerSaving,
	"POWERING_UP":      FlagPowerSaving,
	"DYNAMIC_NORM":     FlagDynamic,
	"DYNAMIC_FUTURE":   FlagDynamic,
	"RESERVED":         FlagReserved,
	"MAINTENANCE":      FlagReserved,
	"BLOCKED":          0,
	"CLOUD":            0,
	"EXTERNAL":         0,
	"PLANNED":          0,
	"POWER_DOWN":       0,
	"POWER_DRAIN":      0,
	"POWER_UP":         0,
	"REBOOT_CANCELED":  0,
}

func (n *Node) setState(text string) {
	base, flags, more := strings.Cut(text, "+")
	n.State = NodeState(base)
	n.StateText = text
	switch n.State {
	case NodeUnknown, NodeIdle, NodeMixed, NodeAllocated, NodeDown, NodeFuture:
	default:
		n.Unrecognised = true
	}
	for more {
		var name string
		name, flags, more = strings.Cut(flags, "+")
		flag, known := nodeFlags[name]
		n.Flags |= flag
		n.Unrecognised = n.Unrecognised || !known
	}
}
