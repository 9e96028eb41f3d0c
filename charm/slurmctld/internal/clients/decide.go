// Package clients tells every related application how to reach the controllers, and lets slurmctld reach srun.
package clients

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
)

// Facts is who is related, and what they are to be told.
type Facts struct {
	Leader bool
	Model  *model.Model
	// Primary is what the unit in control has announced.
	Primary peers.Announcement
	// SecretIDs gives the id for the label of each secret.
	SecretIDs map[string]string
}

// Decide has the leader publish, and every unit list the submit hosts.
func Decide(f Facts) step.Plan {
	var plan step.Plan
	submitters := submitHosts(f)
	if f.Leader && f.Primary.Address != "" {
		for _, relation := range f.Model.Relations() {
			if share, isDue := shareWith(f, relation, submitters); isDue {
				plan.Finally(share)
			}
		}
	}
	if err := f.Model.ClientsErr; err != nil {
		plan.Report(juju.Waiting("%v", err))
		plan.Poll = true
		return plan
	}
	plan.Finally(WriteHosts{Hosts: submitters})
	return plan
}

func shareWith(f Facts, relation model.Relation, submitters []slurmd.SubmitHost) (_ Share, isDue bool) {
	forCompute, forLogin := f.Primary.Servers()
	share := Share{Endpoint: relation.Endpoint, App: relation.App, ID: relation.ID, Secrets: []string{shared.AuthKeysLabel}}
	client := shared.Controller{AuthSecretID: f.SecretIDs[shared.AuthKeysLabel], SlurmVersion: f.Primary.SlurmVersion}
	// Juju fails the whole hook over a grant to a relation that is going.
	if relation.Dying {
		return share, false
	}
	switch relation.Endpoint {
	case model.ComputeEndpoint:
		share.Compute = new(slurmd.Controller{
			Controllers:   forCompute,
			AuthSecretID:  client.AuthSecretID,
			SlurmVersion:  client.SlurmVersion,
			NamesMayClash: namesMayClash(f.Model.Compute, relation.App),
			SubmitHosts:   submitters,
		}.Versioned())
		return share, !errors.Is(relation.Unsure, juju.ErrCrossModel)
	case model.RESTEndpoint:
		client.Controllers = forCompute
	case model.LoginEndpoint:
		client.Controllers = forLogin
	case model.AccountingEndpoint:
		client.JWTSecretID = f.SecretIDs[shared.JWTKeyLabel]
		if client.JWTSecretID == "" {
			return share, false
		}
		share.Secrets = append(share.Secrets, shared.JWTKeyLabel)
	}
	share.Client = &client
	return share, true
}

// namesMayClash reports a node that is named after its hostname, and could be mistaken for one of an application's units.
func namesMayClash(relations []model.Relation, application string) bool {
	for _, relation := range relations {
		for i := range relation.Units {
			node := &relation.Units[i].Node
			number, hasPrefix := strings.CutPrefix(node.Name, application+"-")
			if node.ByHostname && hasPrefix && strings.Trim(number, "0123456789") == "" {
				return true
			}
		}
	}
	return false
}

// submitHosts lists the machines, other than the nodes, on which srun may run. The order does not follow
// control, since a new list wakes every compute unit.
func submitHosts(f Facts) []slurmd.SubmitHost {
	found := []slurmd.SubmitHost{{Name: f.Primary.Hostname, Address: f.Primary.Address}}
	for _, standby := range f.Primary.Standbys {
		found = append(found, slurmd.SubmitHost{Name: standby.Hostname, Address: standby.Address})
	}
	for _, relation := range slices.Concat(f.Model.Login, f.Model.REST) {
		for i := range relation.Units {
			client := &relation.Units[i].Node
			found = append(found, slurmd.SubmitHost{Name: client.Hostname, Address: client.Address})
		}
	}
	found = slices.DeleteFunc(found, func(submitter slurmd.SubmitHost) bool { return !submitter.Valid() })
	slices.SortFunc(found, func(a, b slurmd.SubmitHost) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Address, b.Address))
	})
	return slices.Compact(found)
}
