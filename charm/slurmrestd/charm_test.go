package slurmrestd

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io/fs"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/interfaces/tlscertificates"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/juju/pack/packtest"
)

func TestYAMLMatchesTheTypes(t *testing.T) { packtest.Check(t, ".", config{}, New()) }

const restSettings = "/etc/systemd/system/slurmrestd.service.d/50-muster.conf"

// site is one unit, with a controller whose charm is a stub.
type site struct {
	*jujutest.Model
	t          *testing.T
	machine    *machinetest.Machine
	controller *jujutest.Relation
}

func newSite(t *testing.T) *site {
	s := &site{t: t}
	machines := map[*jujutest.Machine]*machinetest.Machine{}
	s.Model = jujutest.New(t, jujutest.Options{KeepMachines: true, Provision: func(m *jujutest.Machine) { machines[m] = machinetest.Attach(m) }})
	t.Cleanup(func() { assert.Empty(t, s.Failures()) })
	s.Deploy("rest", jujutest.LoadCharm(t, New(), "."))
	s.Deploy("ctl", jujutest.NewCharm(t, nil, "name: ctl\nrequires: {slurmrestd: {interface: slurmrestd}}"))
	s.machine = machines[s.Unit("rest/0").Machine()]
	require.NoError(t, afero.WriteFile(s.machine.FS, paths.ClientConf, []byte("AuthAltTypes=auth/jwt\n"), 0o644))
	s.controller = s.Integrate("rest", "ctl")
	s.Settle()
	secret := s.AddSecret(map[string]string{"key": "b25l", "keyid": "1"}, "rest")
	s.controller.SetData("ctl", juju.Bag{"auth_secret_id": `"` + secret + `"`, "controllers": `["10.9.9.9:6817"]`})
	s.Advance(time.Minute)
	return s
}

func (s *site) status() string  { return s.Unit("rest/0").Status().String() }
func (s *site) address() string { return s.Unit("rest/0").Machine().Address() }

func (s *site) configure(options jujutest.Values) {
	s.SetConfig("rest", options)
	s.Advance(time.Minute)
}

// verify does what a client does that has the published certificate and asks for the unit's address.
func (s *site) verify() error {
	served := []byte(s.machine.ReadFile(keyPath))
	pair, err := tls.X509KeyPair(served, served)
	require.NoError(s.t, err)
	options := x509.VerifyOptions{DNSName: s.address(), Roots: x509.NewCertPool(), CurrentTime: s.Clock().Now()}
	options.Roots.AppendCertsFromPEM([]byte(s.machine.ReadFile(trustPath)))
	_, err = pair.Leaf.Verify(options)
	return err
}

func TestTLSIsOnByDefault(t *testing.T) {
	s := newSite(t)
	assert.Equal(t, "active: serving https://"+s.address()+":6820", s.status())
	assert.NoError(t, s.verify())
	assert.Contains(t, s.machine.ReadFile(restSettings), " -s slurmctld unix:"+socketPath+"\n")
	assert.Contains(t, s.machine.ReadFile(restSettings), "RuntimeDirectoryMode=0750\n")
	assert.NotContains(t, s.machine.ReadFile(trustPath), "PRIVATE")
	for _, path := range []string{keyPath, selfSignedPath} {
		info, err := s.machine.FS.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, fs.FileMode(0o600), info.Mode().Perm())
	}

	s.machine.Changes = nil
	s.Advance(time.Hour)
	assert.Empty(t, s.machine.Changes)
}

func TestTheCertificateFollowsTheAddress(t *testing.T) {
	s := newSite(t)
	s.Unit("rest/0").Machine().SetAddress("fd00::5")
	s.Advance(2 * time.Minute)
	assert.Equal(t, "active: serving https://[fd00::5]:6820", s.status())
	assert.NoError(t, s.verify())
}

func TestTLSCanBeTurnedOffAndOnAgain(t *testing.T) {
	s := newSite(t)
	trusted := s.machine.ReadFile(trustPath)
	s.configure(jujutest.Values{"tls": false})
	assert.Equal(t, "active: serving http://"+s.address()+":6820", s.status())
	assert.Contains(t, s.machine.ReadFile(restSettings), " "+s.address()+":6820\n")
	assert.False(t, s.machine.Running(proxyName))

	s.configure(jujutest.Values{"tls": true})
	assert.NotContains(t, s.machine.ReadFile(restSettings), "6820")
	assert.Equal(t, trusted, s.machine.ReadFile(trustPath))
}

// issue answers the unit's request as an authority does, and returns the authority's certificate.
func (s *site) issue(relation *jujutest.Relation) string {
	var asked tlscertificates.Requirer
	require.NoError(s.t, relation.Data("rest/0").Decode(&asked))
	block, _ := pem.Decode([]byte(asked.Requests[0].CSR))
	request, err := x509.ParseCertificateRequest(block.Bytes)
	require.NoError(s.t, err)
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	now := s.Clock().Now()
	authority := &x509.Certificate{Subject: pkix.Name{CommonName: "ca"}, NotBefore: now, NotAfter: now.Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	root, err := x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	require.NoError(s.t, err)
	template := &x509.Certificate{IPAddresses: request.IPAddresses, NotBefore: now, NotAfter: now.Add(time.Hour)}
	leaf, err := x509.CreateCertificate(rand.Reader, template, authority, request.PublicKey, key)
	require.NoError(s.t, err)
	issued := tlscertificates.Issued{CSR: asked.Requests[0].CSR, Certificate: encode("CERTIFICATE", leaf), CA: encode("CERTIFICATE", root)}
	issued.Chain = []string{issued.CA, issued.Certificate}
	bag, err := juju.Encode(tlscertificates.Provider{Certificates: []tlscertificates.Issued{issued}})
	require.NoError(s.t, err)
	relation.SetData("ca", bag)
	s.Advance(time.Minute)
	return issued.CA
}

func TestTheRelationsCertificateServesWhileThereIsOne(t *testing.T) {
	s := newSite(t)
	own := s.machine.ReadFile(trustPath)
	s.Deploy("ca", jujutest.NewCharm(t, nil, "name: ca\nprovides: {certificates: tls-certificates}"))
	relation := s.Integrate("rest", "ca")
	s.Advance(time.Minute)
	assert.Equal(t, "waiting: waiting for a certificate from ca; a self-signed one serves meanwhile", s.status())
	assert.NoError(t, s.verify())

	s.machine.Changes = nil
	authority := s.issue(relation)
	assert.Equal(t, authority, s.machine.ReadFile(trustPath))
	assert.NoError(t, s.verify())
	assert.Equal(t, []string{"restart " + proxyName}, s.machine.Changes)

	relation.SetData("ca", juju.Bag{"certificates": "{"})
	s.Advance(time.Minute)
	assert.Contains(t, s.status(), "cannot get a certificate from ca")
	assert.Equal(t, authority, s.machine.ReadFile(trustPath))

	s.RemoveRelation("rest", "ca")
	s.Advance(time.Minute)
	assert.Equal(t, own, s.machine.ReadFile(trustPath))
	assert.NoError(t, s.verify())
}

func TestRemovalWaitsForSessionsAndLeavesNoSecret(t *testing.T) {
	s := newSite(t)
	s.configure(jujutest.Values{"package-source": "deb https://alice:hunter2@apt.example.org ./"})
	secrets := []string{keyPath, selfSignedPath, keys.KeySetPath, "/etc/apt/auth.conf.d/muster-sackd.conf", "/etc/apt/auth.conf.d/muster-slurmrestd.conf"}
	for _, path := range secrets {
		assert.NotEmpty(t, s.machine.ReadFile(path), path)
	}
	s.configure(jujutest.Values{"package-source": "nonsense"})
	assert.Contains(t, s.status(), "waiting: package-source must be", "Juju 4 deletes a blocked unit without its hooks")
	assert.Contains(t, s.controller.Data("rest/0")["muster-problem"], "package-source must be")

	end := s.machine.StartProcess(machinetest.Process{PID: 812, Parent: 1, Name: "srun"})
	s.RemoveUnit("rest/0")
	s.Advance(time.Hour)
	assert.Contains(t, s.status(), "srun (pid 812)")
	assert.True(t, s.machine.Running("sackd"))

	end()
	s.Advance(time.Minute)
	for _, path := range secrets {
		assert.Empty(t, s.machine.ReadFile(path), path)
	}
	assert.False(t, s.machine.Running(proxyName) || s.machine.Running("slurmrestd"))
}
