// Package allocations holds accounts to their budgets.
//
// Slurm has no budget that is renewed for each account and leaves fair-share alone. It has GrpTRESMins, which with
// AccountingStorageEnforce=safe lets a job start only if
//
//	the job's TRES × its time limit ≤ GrpTRESMins − used − running
//
// and kills none. "used" and "running" are slurmctld's own counters. The first decays and may be reset, so it
// cannot say what was spent. The database says that, and each check sets
//
//	GrpTRESMins = used + running + what is free of the budget
//
// The counters cancel out, whatever they hold. Between two checks Slurm itself charges each job that it starts.
//
// This package only works the limits out. The subject accounts keeps them in the database.
package allocations
