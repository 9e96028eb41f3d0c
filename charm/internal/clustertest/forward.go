// Package clustertest has moved to charm/clustertest.
//
// TEMPORARY
package clustertest

import "github.com/muster-hpc/muster/charm/clustertest"

type (
	App         = clustertest.App
	CheckResult = clustertest.CheckResult
	Cluster     = clustertest.Cluster
	Machine     = clustertest.Machine
	Request     = clustertest.Request
	Spec        = clustertest.Spec
	Values      = clustertest.Values
)

const (
	Controller    = clustertest.Controller
	ControllerApp = clustertest.ControllerApp
	Crashes       = clustertest.Crashes
	Fails         = clustertest.Fails
	Hangs         = clustertest.Hangs
	Passes        = clustertest.Passes
	SiteCheck     = clustertest.SiteCheck
)

var (
	ComputeCharm = clustertest.ComputeCharm
	For          = clustertest.For
	New          = clustertest.New
	OnNode       = clustertest.OnNode
)
