// Package slurm is a typed client for Slurm 23.11 to 26.05, built on scontrol, squeue, scancel and sacctmgr.
//
// Three rules hold for every call:
//
//   - A query that failed, timed out or printed something unexpected is an error, never an empty
//     result.
//   - Text that people choose, such as job names, node comments and reasons, can neither forge nor
//     hide a record, and never becomes a second argument.
//   - A change that ends in [ErrUnreachable] or [ErrDatabaseDown] may still have taken effect. Read again to find out.
//
// Package slurmtest simulates the programs, so code that uses a [Client] can be tested without Slurm.
package slurm
