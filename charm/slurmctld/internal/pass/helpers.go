package pass

import (
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
)

// What the exporter and the mailer add to a controller's machine.
const (
	// ExporterService is the exporter's name in systemd, and its user's.
	ExporterService = "muster-exporter"
	// FiguresPath is where each pass leaves its [Figures].
	FiguresPath = "/run/muster/figures.json"
	// MailServerPath holds a [MailServer], for the user slurm alone.
	MailServerPath = conffile.Dir + "/muster-mail.json"
)

// Helpers is what the exporter and the mailer go by.
type Helpers struct {
	// Monitored is set if cos-agent is related.
	Monitored bool
	// Mail is the zero value without an smtp relation, and if MailErr is set.
	Mail    MailServer
	MailErr error
}

// MailServer is how mail is sent.
type MailServer struct {
	Version int    `json:"version"`
	Host    string `json:"host"`
	Port    int    `json:"port"`
	// Security is none, starttls or tls.
	Security   string `json:"security"`
	SkipVerify bool   `json:"skip-verify,omitempty"`
	User       string `json:"user,omitempty"`
	Password   string `json:"password,omitempty"`
	// Domain completes a recipient that is only a user's name.
	Domain   string `json:"domain"`
	From     string `json:"from"`
	FromName string `json:"from-name"`
}

// Figures is what the exporter shows of the last pass.
type Figures struct {
	Version int           `json:"version"`
	Ended   time.Time     `json:"ended"`
	Took    time.Duration `json:"took"`
	Primary bool          `json:"primary"`
	Blocked bool          `json:"blocked"`
	// Cluster is nil unless the pass has planned with an answer from Slurm.
	Cluster *ClusterFigures `json:"cluster,omitempty"`
}

// ClusterFigures counts what the planner has concluded.
type ClusterFigures struct {
	Phases map[string]int `json:"phases"`
	// Out counts the nodes that are out of service, by Muster's cause or else by who took them out.
	Out            map[string]int `json:"out"`
	BlockedSince   time.Time      `json:"blocked-since,omitzero"`
	Stranded       int            `json:"stranded"`
	Rejected       int            `json:"rejected"`
	SetAside       int            `json:"set-aside"`
	UnreadyBackups int            `json:"unready-backups"`
	// Accounting is set if slurmdbd is related, and AccountingUp if it and its database answered.
	Accounting   bool `json:"accounting,omitempty"`
	AccountingUp bool `json:"accounting-up,omitempty"`
	DiskLow      bool `json:"disk-low,omitempty"`
}

// The steps of the helpers. None of them keeps the cluster from being looked after.
type (
	// RunExporter runs the exporter at Address, which is host:port. It stops it if that is empty.
	RunExporter struct {
		Why
		Address, Cluster string
	}
	// OfferMetrics gives cos-agent the alerts, the dashboards, and the address to scrape, if there is one.
	OfferMetrics struct {
		Why
		Address string
	}
	// SetTokenKey sets the content of the JWT secret.
	SetTokenKey struct {
		Why
		Key shared.JWTKey
	}
	// SetMailServer installs the mailer, or deletes its settings if Server is the zero value.
	SetMailServer struct {
		Why
		Server MailServer
	}
)
