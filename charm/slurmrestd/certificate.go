package slurmrestd

import (
	"cmp"
	"context"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/interfaces/tlscertificates"
	"github.com/muster-hpc/muster/lib/juju"
)

const (
	certificatesEndpoint = "certificates"

	// keyPath has the private key and the chain in one file, so that the proxy never reads half of a change.
	keyPath = paths.MusterConfDir + "/rest/server.pem"
	// trustPath is the certificate that clients need. Every user can read it.
	trustPath = paths.MusterConfDir + "/rest/ca.pem"
)

// identity is what the proxy serves, in PEM.
type identity struct {
	keyAndChain string
	// trust is what a client verifies it with.
	trust string
}

// identify returns the certificate of the certificates relation, or else the self-signed one. While the relation
// has issued none, pending says so.
func (p pass) identify(ctx context.Context, address string) (served identity, pending juju.Status, err error) {
	subject, err := p.subject(ctx, address)
	if err != nil {
		return identity{}, juju.Status{}, err
	}
	relation, err := p.unit.OptionalRelation(ctx, certificatesEndpoint)
	if err != nil {
		return identity{}, juju.Status{}, err
	}
	if relation != nil {
		issued, err := tlscertificates.Ensure(ctx, p.unit, relation, subject)
		if err != nil {
			return identity{}, juju.Status{}, juju.Waiting("cannot get a certificate from %s: %v", relation.App, err)
		}
		if issued != nil {
			return fromProvider(issued), juju.Status{}, nil
		}
		pending = juju.Waiting("waiting for a certificate from %s; a self-signed one serves meanwhile", relation.App)
	}
	served, err = selfSigned(p.unit.Host(), subject)
	return served, pending, err
}

var dnsName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,252}$`)

// subject returns each name by which a client may reach the unit.
func (p pass) subject(ctx context.Context, address string) (tlscertificates.Subject, error) {
	hostname, err := machine.Hostname(p.unit.Host())
	if err != nil {
		return tlscertificates.Subject{}, err
	}
	subject := tlscertificates.Subject{CommonName: hostname}
	public, err := p.publicAddress(ctx)
	if err != nil {
		return tlscertificates.Subject{}, err
	}
	for _, name := range slices.Compact([]string{address, strings.ToLower(public), strings.ToLower(hostname)}) {
		ip := net.ParseIP(name)
		if ip != nil {
			subject.Addresses = append(subject.Addresses, ip)
		} else if dnsName.MatchString(name) {
			subject.DNSNames = append(subject.DNSNames, name)
		}
	}
	return subject, nil
}

// unitState is what Juju keeps for this unit.
type unitState struct {
	PublicAddress string `juju:"v1-public-address"`
}

// publicAddress returns the unit's public address. If Juju fails to answer, it returns the last one known, so that
// the failure does not lead to a new certificate.
func (p pass) publicAddress(ctx context.Context) (string, error) {
	var state unitState
	address, err := p.unit.PublicAddress(ctx)
	if err != nil {
		err = p.unit.State(ctx, &state)
		return state.PublicAddress, err
	}
	return address, p.unit.SetState(ctx, unitState{PublicAddress: address})
}

// fromProvider puts the unit's own certificate first, as TLS demands. Providers give their chains in either order.
func fromProvider(issued *tlscertificates.Certificate) identity {
	blocks := []string{strings.TrimSpace(issued.Key), strings.TrimSpace(issued.Certificate)}
	chain := slices.Clone(issued.Chain)
	if len(chain) > 1 && strings.TrimSpace(chain[len(chain)-1]) == blocks[1] {
		slices.Reverse(chain)
	}
	for _, certificate := range chain {
		certificate = strings.TrimSpace(certificate)
		if !slices.Contains(blocks, certificate) {
			blocks = append(blocks, certificate)
		}
	}
	trust := cmp.Or(strings.TrimSpace(issued.CA), blocks[len(blocks)-1])
	return identity{keyAndChain: strings.Join(blocks, "\n") + "\n", trust: trust + "\n"}
}
