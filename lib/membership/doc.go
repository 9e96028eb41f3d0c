// Package membership decides how a Slurm cluster grows, shrinks and heals without losing a job.
//
// It is pure: [Plan] takes what should exist, what Slurm reports, what was remembered and the time,
// and returns data. The caller saves [Result.Ledger], runs [Result.Steps], makes Slurm load
// [Result.Layout], and plans again. It may stop anywhere; the next plan finishes the work.
//
// While [Result.LoadWaits] is set the caller loads nothing, so that slurmctld's timers can run out.
//
// A node moves through these phases:
//
//	new ──ready──▶ active ──unit leaves──▶ draining ──no live job──▶ purging ──no reference──▶ gone
//	 ▲                                        │                         │
//	 └───────────── the unit is related again ┴─────────────────────────┘
//
// A new node can leave too. An active one is new again if another machine takes its name, and a purging
// one drains again if it is seen with a job. A node that Muster never defined is foreign.
package membership
