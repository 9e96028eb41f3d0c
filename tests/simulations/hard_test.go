package simulations

import "testing"

// hardSimulations have numbers beyond the range that `make test` plays. Each reaches a case that few others do.
var hardSimulations = map[uint64]string{
	1811:  "a cut-off node is held while the controller moves twice",
	2554:  "the only node is down and in maintenance",
	2775:  "a partition is stopped and opened just after a reconfigure",
	2900:  "a node in maintenance meets a promotion without state",
	3309:  "a controller is added after a held node has seen the last one leave",
	3540:  "a node is removed during the controller's last backup",
	3957:  "an upgrade begins during a restore",
	4127:  "a restore under a refused option brings back a partition",
	4863:  "a compute unit waits on the machine of the last controller",
	5635:  "a removed controller's machine has a slurmd that has lost its unit and its node",
	5815:  "a restore sets a drain for health again",
	5832:  "the power goes just after a restore has held its jobs",
	6279:  "the power goes just after a stranded job is retried",
	6661:  "the slurmd of an unrelated node crashes after the controller has moved",
	7676:  "the queue is dropped under a job on the controller's machine",
	8473:  "an old backup is restored over a lost ledger",
	10339: "a restore brings back a node that had left drained",
	11686: "a backup stops the slurmctld of a unit that is being removed",
	12386: "the ledger is lost during a last backup",
	14239: "a compute unit waits on the machine of a standby",
	17448: "the last controller leaves after the last slurmdbd",
	17696: "a controller is added beside a node in the middle of an upgrade",
	18074: "a partition is stopped during a handover",
	19189: "slurmctld crashes just before the last controller stops it",
	19432: "a standby is removed after the last primary",
	21976: "the removal of a controller begins with the end of its peer relation",
	25011: "a slurmdbd unit goes without a hook on the other",
	28301: "an upgrade is continued while Slurm does not answer",
	28688: "a standby cannot read goal-state, and its primary has gone",
	31416: "the storage hangs under an unfinished restore",
	32122: "a relation is removed by force twice within a pass",
	33145: "a dead node is related again",
	35040: "a node is unrelated in the middle of its upgrade",
	35880: "a replaced machine gets a job before Slurm has the new address",
	36096: "the disk fills while a reconfigure waits for a save",
	37132: "slurmctld is stopped on a full disk just after a good save",
	37697: "a node that never started leaves a standby's machine",
	43449: "a controller is removed in the instant that it takes control",
	45020: "a node loses its power in the middle of its upgrade",
	46495: "an administrator's hold replaces an owner's before a restore",
	82153: "slurmdbd is replaced while a setting is refused",
	82278: "a stale state brings back a job whose script has been purged",
	82281: "the only slurmdbd unit goes during its upgrade",
	86449: "the reconfigure that makes a stop safe never arrives",
	90622: "a controller is removed while its files are untried",
	98768: "a node is unrelated during an upgrade, and the controller cannot tell",
	99823: "the power goes just after a partition has opened again",

	1000036: "two checks of an idle allocation come within two minutes",
	1000735: "a job whose user is in no account is requeued after enforcement was due",
}

func TestHardSimulations(t *testing.T) {
	for number, what := range hardSimulations {
		if played := play(newScript(number)); played.Failed() {
			t.Errorf("with -replay %d, where %s: %s", number, what, played.failure)
		}
	}
}
