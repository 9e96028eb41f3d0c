package slurmrestd

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"time"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/tlscertificates"
)

const (
	// selfSignedPath is like keyPath, for the unit's own certificate.
	selfSignedPath = paths.RecordDir + "/slurmrestd-self-signed.pem"
	// selfSignedLife is long, since every client must fetch a new certificate by hand.
	selfSignedLife = 10 * 365 * 24 * time.Hour
	// clockSkew lets a client whose clock is behind use a certificate that has just been made.
	clockSkew = 24 * time.Hour
)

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
