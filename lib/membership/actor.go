package membership

import (
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

// Actor is who has taken a node out of service, and so who may put it back.
type Actor string

// The actors. A node in service has none.
const (
	ByMuster Actor = "muster"
	// BySlurm is for a node that went silent, rebooted or registered with the wrong hardware.
	BySlurm Actor = "slurm"
	// ByOperator also covers what Slurm leaves for a person to look at, such as a failed prolog.
	ByOperator Actor = "operator"
)

const silenceSuffix = " : Not responding"

func takenOutBy(seen *slurm.Node, stale *staleReason) Actor {
	if seen == nil || !seen.OutOfService() {
		return ""
	}
	if _, ours := CauseOf(seen.Reason); ours {
		return ByMuster
	}
	if setBySlurm(seen) || stale.explains(seen) {
		return BySlurm
	}
	return ByOperator
}

// setBySlurm recognises the reasons that Slurm sets for a passing fault. An operator may type the same
// words, so it also looks at who set them.
func setBySlurm(seen *slurm.Node) bool {
	// Any other drain without a reason, such as that of a failed prolog, is for a person to look at.
	if seen.Reason == slurm.NoReason {
		return !seen.Drained() || seen.Flags.HasAny(slurm.FlagInvalidRegistration)
	}
	if seen.ReasonUser != "" && seen.ReasonUser != "slurm" {
		return false
	}
	// When a drained node stops responding, Slurm appends to the reason and shows itself as the author, whoever drained it.
	if seen.Drained() && strings.Contains(seen.Reason, silenceSuffix) {
		return false
	}
	prefixes := []string{"Low RealMemory", "Low socket", "Low CPUs", "Low TmpDisk", "gres/"}
	if !seen.Drained() {
		prefixes = append(prefixes, "Not responding", "Node unexpectedly rebooted", "reboot timed out")
	}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(seen.Reason, prefix) })
}

// drainedBySlurm recognises Slurm's own drain after the node has gone silent, when it reads like an operator's.
func (n *node) drainedBySlurm() bool {
	noted := n.record.SlurmsReason
	if n.outBy != ByOperator || noted == "" {
		return false
	}
	return n.seen.Reason == noted+silenceSuffix || n.seen.Reason == slurm.NoReason && noted == slurm.NoReason
}

func (n *node) noteSlurmsReason() {
	n.record.SlurmsReason = ""
	if n.outBy == BySlurm && n.seen.Drained() {
		n.record.SlurmsReason = strings.TrimSuffix(n.seen.Reason, silenceSuffix)
	}
}

// explains reports whether the node's reason is only this stale text, which means that Slurm has taken the node out itself.
func (s *staleReason) explains(seen *slurm.Node) bool {
	if s == nil {
		return false
	}
	untouched := seen.Reason == s.Text && !s.Set.IsZero() && seen.ReasonTime.Equal(s.Set)
	wentSilent := !seen.Drained() && seen.Reason == s.Text+silenceSuffix
	return untouched || wentSilent
}

// noteStaleReason remembers the text that some versions of Slurm keep on a resumed node.
func (p *planner) noteStaleReason(n *node) {
	if n.outBy == BySlurm {
		return
	}
	n.record.Stale = nil
	_, ours := CauseOf(n.seen.Reason)
	// Slurm's times are whole seconds. If an operator set a very recent reason again, its time might not change.
	if n.outBy == "" && n.seen.Reason != "" && !ours && p.now.Sub(n.seen.ReasonTime) > 2*time.Second {
		n.record.Stale = &staleReason{Text: n.seen.Reason, Set: n.seen.ReasonTime.UTC()}
	}
}

// detailOf returns what follows the cause in one of Muster's reasons.
func detailOf(reason string, cause Cause) string {
	detail := strings.TrimPrefix(strings.TrimSuffix(reason, silenceSuffix), cause.Reason(""))
	return strings.TrimLeft(detail, ": ")
}
