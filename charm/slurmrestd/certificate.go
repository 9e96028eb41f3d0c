package slurmrestd

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/tlscertificates"
	"github.com/muster-hpc/muster/lib/juju"
)

const (
	certificatesEndpoint = "certificates"

	// keyPath has the private key and the chain in one file, so that the proxy never reads half of a change.
	keyPath = "/etc/muster/rest/server.pem"
	// trustPath is the certificate that clients need. Every user can read it.
	trustPath = "/etc/muster/rest/ca.pem"
	// selfSignedPath is like keyPath, for the unit's own certificate.
	selfSignedPath = stored.Dir + "/slurmrestd-self-signed.pem"

	// selfSignedLife is long, since every client must fetch a new certificate by hand.
	selfSignedLife = 10 * 365 * 24 * time.Hour
	// clockSkew lets a client whose clock is behind use a certificate that has just been made.
	clockSkew = 24 * time.Hour
)

// identity is what the proxy serves, in PEM.
type identity struct {
	keyAndChain string
	// trust is what a client verifies it with.
	trust string
}

// identify returns the certificate of the certificates relation, or else the self-signed one. While the relation
// has issued none, pending says so.
func (a agent) identify(ctx context.Context, address string) (served identity, pending, err error) {
	subject, err := a.subject(ctx, address)
	if err != nil {
		return identity{}, nil, err
	}
	relation, err := a.unit.OptionalRelation(ctx, certificatesEndpoint)
	if err != nil {
		return identity{}, nil, err
	}
	if relation != nil {
		issued, err := tlscertificates.Ensure(ctx, a.unit, relation, subject)
		if err != nil {
			return identity{}, nil, juju.Waiting("cannot get a certificate from %s: %v", relation.App, err)
		}
		if issued != nil {
			return fromProvider(issued), nil, nil
		}
		pending = juju.Waiting("waiting for a certificate from %s; a self-signed one serves meanwhile", relation.App)
	}
	served, err = selfSigned(a.unit.Host(), subject)
	return served, pending, err
}

var dnsName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,252}$`)

// subject has each name by which a client may reach the unit.
func (a agent) subject(ctx context.Context, address string) (tlscertificates.Subject, error) {
	hostname, err := machine.Hostname(a.unit.Host())
	if err != nil {
		return tlscertificates.Subject{}, err
	}
	subject := tlscertificates.Subject{CommonName: hostname}
	public, err := a.publicAddress(ctx)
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

// publicAddress returns the last one that Juju has given, if any. A failed call must not cost a new certificate.
func (a agent) publicAddress(ctx context.Context) (string, error) {
	var state unitState
	address, err := a.unit.PublicAddress(ctx)
	if err != nil {
		err = a.unit.State(ctx, &state)
		return state.PublicAddress, err
	}
	return address, a.unit.SetState(ctx, unitState{PublicAddress: address})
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

// selfSigned keeps one certificate for as long as it is valid for the subject.
func selfSigned(h host.Host, subject tlscertificates.Subject) (identity, error) {
	text, _ := h.ReadFile(selfSignedPath)
	pair, err := tls.X509KeyPair(text, text)
	if err == nil && covers(pair.Leaf, subject) && h.Clock.Now().Before(pair.Leaf.NotAfter.Add(-clockSkew)) {
		return identity{keyAndChain: string(text), trust: encode("CERTIFICATE", pair.Leaf.Raw)}, nil
	}
	made, err := sign(subject, h.Clock.Now())
	if err != nil {
		return identity{}, err
	}
	_, err = h.WriteFile(host.File{Path: selfSignedPath, Data: []byte(made.keyAndChain), Mode: 0o600})
	return made, err
}

func covers(certificate *x509.Certificate, subject tlscertificates.Subject) bool {
	names := slices.Clone(subject.DNSNames)
	for _, address := range subject.Addresses {
		names = append(names, address.String())
	}
	return !slices.ContainsFunc(names, func(name string) bool { return certificate.VerifyHostname(name) != nil })
}

// sign makes a certificate that is no authority, so a client that trusts it trusts this unit alone.
func sign(subject tlscertificates.Subject, now time.Time) (identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return identity{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: subject.CommonName},
		DNSNames:              subject.DNSNames,
		IPAddresses:           subject.Addresses,
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(selfSignedLife),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return identity{}, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return identity{}, err
	}
	public := encode("CERTIFICATE", certificate)
	return identity{keyAndChain: encode("PRIVATE KEY", private) + public, trust: public}, nil
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
