// Package settings forwards to the packages below it.
//
// TEMPORARY: it goes once nothing imports it.
package settings

import (
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/lastgood"
	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/charm/internal/settings/slurmcheck"
	"github.com/muster-hpc/muster/internal/paths"
)

//nolint:revive // TEMPORARY
type (
	Problems  = keyrules.Problems
	Declared  = nodeconf.Declared
	Definer   = nodeconf.Definer
	GPUs      = nodeconf.GPUs
	Hardware  = nodeconf.Hardware
	Resource  = nodeconf.Resource
	SiteFiles = sitefiles.Files
	SlurmConf = confpolicy.SlurmConf
	Reader    = slurmcheck.Reader
	Complaint = slurmcheck.Complaint
)

const (
	ConfDir            = paths.ConfDir
	StateSaveLocation  = paths.StateSaveLocation
	SlurmdSpoolDir     = paths.SlurmdSpoolDir
	HealthCheckProgram = paths.HealthCheckProgram
	ScratchDir         = paths.BootDir
	DefaultClusterName = scalar.DefaultClusterName
	MaxSiteBytes       = sitefiles.MaxBytes
	LauncherDir        = sitefiles.LauncherDir
	TopologyConf       = sitefiles.TopologyConf
)

var (
	ParseLimit         = scalar.Limit
	CheckNodeName      = scalar.CheckNodeName
	CheckPartitionName = scalar.CheckPartitionName
	ClusterName        = scalar.ClusterName
	Duration           = scalar.Duration
	NodeList           = scalar.NodeList
	StateDirectory     = scalar.StateDirectory
	MergeLists         = scalar.MergeLists
	ErrUnchecked       = keyrules.ErrUnchecked
	ScanWithin         = keyrules.ScanWithin
	Successors         = keyrules.Successors
	CPUs               = nodeconf.CPUs
	Define             = nodeconf.Define
	DeriveGres         = nodeconf.DeriveGres
	ErrUnbound         = nodeconf.ErrUnbound
	GresSettings       = nodeconf.GresSettings
	MemoryPerCPU       = nodeconf.MemoryPerCPU
	MergeNode          = nodeconf.Merge
	Metadata           = nodeconf.Metadata
	ParseGres          = nodeconf.ParseGres
	ParseHardware      = nodeconf.ParseHardware
	ReadDeclared       = nodeconf.ReadDeclared
	SplitNode          = nodeconf.Split
	SplitParams        = nodeconf.SplitParams
	SplitSwitch        = nodeconf.SplitSwitch
	CheckGres          = nodeconf.CheckGres
	CheckFileName      = sitefiles.CheckName
	ControllerScripts  = sitefiles.ControllerScripts
	LaunchedScripts    = sitefiles.LaunchedScripts
	SentScripts        = sitefiles.SentScripts
	IsScript           = sitefiles.IsScript
	Known              = sitefiles.Known
	LaunchedLine       = sitefiles.LaunchedLine
	NeededFile         = sitefiles.NeededFile
	PlainText          = sitefiles.PlainText
	CheckKey           = confpolicy.CheckKey
	HasIPv6            = confpolicy.HasIPv6
	WithIPv6           = confpolicy.WithIPv6
	Unenforced         = confpolicy.Unenforced
	FindComplaint      = slurmcheck.FindComplaint
	InstallLaunchers   = packages.InstallLaunchers
)

// LastGood is [lastgood.Option].
type LastGood[T any] = lastgood.Option[T]

// Recall is [lastgood.Recall].
func Recall[T any](text string, read func(string) (T, error)) LastGood[T] {
	return lastgood.Recall(text, read)
}
