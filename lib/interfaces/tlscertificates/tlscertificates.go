// Package tlscertificates is the requirer's side of the tls-certificates interface, version 1, with which a unit
// gets a certificate from a charm such as self-signed-certificates or vault.
package tlscertificates

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
)

// Requirer is the databag of a unit that asks for certificates.
type Requirer struct {
	Requests []Request `juju:"certificate_signing_requests"`
}

// Request is a signing request, in PEM.
type Request struct {
	CSR  string `json:"certificate_signing_request"`
	IsCA bool   `json:"ca"`
}

// Provider is the provider's application databag.
type Provider struct {
	Certificates []Issued `juju:"certificates"`
}

// Issued answers the request CSR. Each value is PEM.
type Issued struct {
	CSR         string   `json:"certificate_signing_request"`
	Certificate string   `json:"certificate"`
	CA          string   `json:"ca"`
	Chain       []string `json:"chain,omitempty"`
	Revoked     bool     `json:"revoked,omitempty"`
}

// Subject is what a certificate is for.
type Subject struct {
	CommonName string
	DNSNames   []string
	Addresses  []net.IP
}

// Certificate is one that the unit can use, with its private key.
type Certificate struct {
	Issued
	Key string
	// RenewAt is when to ask for the next. Have a pass run about then, with [juju.Result.RequeueAfter].
	RenewAt time.Time
}

// secretContent is the content of the unit's secret. The private key is stored nowhere else in Juju.
type secretContent struct {
	Key     string `juju:"key"`
	Subject string `juju:"subject"`
	CSR     string `juju:"csr"`
	// Former stays published until CSR is answered, so that the provider keeps its certificate.
	Former string `juju:"former-csr"`
}

// Ensure asks for a certificate, and again when the subject changes, two thirds of its life have passed, or it is revoked.
// It returns nil until there is one. During a renewal it returns the old one.
func Ensure(ctx context.Context, unit *juju.Unit, relation *juju.Relation, subject Subject) (*Certificate, error) {
	spec := juju.SecretSpec{Label: "tls-" + relation.Endpoint, UnitOwned: true}
	var own secretContent
	if err := unit.ReadSecretByLabel(ctx, spec.Label, &own); err != nil && !errors.Is(err, juju.ErrSecretNotFound) {
		return nil, err
	}
	var provider Provider
	bag, err := relation.AppData(ctx)
	err = cmp.Or(err, bag.Decode(&provider))
	if err != nil {
		return nil, err
	}
	now := unit.Host().Clock.Now()
	current, revoked := provider.answer(own.CSR, own.Key, now)
	if current != nil {
		own.Former = ""
	}
	named, _ := json.Marshal(subject)
	renewalDue := current != nil && !now.Before(current.RenewAt)
	if own.Subject != string(named) || revoked || renewalDue {
		own.Subject = string(named)
		if current != nil {
			own.Former = own.CSR
		}
		if err := own.request(subject); err != nil {
			return nil, err
		}
	}
	secret, err := unit.EnsureSecret(ctx, spec, own)
	if err != nil {
		return nil, err
	}
	requests := []Request{{CSR: own.CSR}}
	if own.Former != "" {
		requests = append(requests, Request{CSR: own.Former})
		current, _ = provider.answer(own.Former, own.Key, now)
	}
	return current, errors.Join(secret.Set(ctx, own), relation.SetUnitData(ctx, Requirer{Requests: requests}))
}

// answer returns the certificate for a request, if it fits the key. spent is set if it was revoked or has run out.
func (p Provider) answer(csr, key string, now time.Time) (_ *Certificate, spent bool) {
	for _, issued := range p.Certificates {
		pair, err := tls.X509KeyPair([]byte(issued.Certificate), []byte(key))
		if err != nil || strings.TrimSpace(issued.CSR) != csr {
			continue
		}
		if issued.Revoked || now.After(pair.Leaf.NotAfter) {
			return nil, true
		}
		lifetime := pair.Leaf.NotAfter.Sub(pair.Leaf.NotBefore)
		return &Certificate{Issued: issued, Key: key, RenewAt: pair.Leaf.NotAfter.Add(-lifetime / 3)}, false
	}
	return nil, false
}

// request makes a new signing request. Each has a random identifier, since a provider answers the same text with the same certificate.
func (k *secretContent) request(subject Subject) error {
	if k.Key == "" {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			return err
		}
		k.Key = string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	}
	block, _ := pem.Decode([]byte(k.Key))
	if block == nil {
		return errors.New("the private key in the unit's secret is not PEM")
	}
	key, err := x509.ParsePKCS1PrivateKey(block.Bytes)
	if err != nil {
		return err
	}
	uniqueIdentifier := pkix.AttributeTypeAndValue{Type: []int{2, 5, 4, 45}, Value: rand.Text()}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject:  pkix.Name{CommonName: subject.CommonName, ExtraNames: []pkix.AttributeTypeAndValue{uniqueIdentifier}},
		DNSNames: subject.DNSNames, IPAddresses: subject.Addresses,
	}, key)
	k.CSR = strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request})))
	return err
}
