# Every charm's module links to this file, and sets local.charm.

terraform {
  required_version = ">= 1.9"
  required_providers {
    juju = { source = "juju/juju", version = "> 2.2.1" }
  }
}

variable "model_uuid" {
  description = "The model to deploy to."
  type        = string
}

variable "charms" {
  description = "The folder of the .charm files: dist after `make pack`, or one architecture's folder of a release."
  type        = string
  validation {
    condition     = fileexists("${var.charms}/${local.charm}.charm")
    error_message = "${var.charms} has no ${local.charm}.charm; run `make pack`."
  }
}

variable "app_name" {
  description = "The application's name. By default it is the daemon's."
  type        = string
  default     = null
}

variable "base" {
  description = "The Ubuntu release, which decides Slurm's. A change replaces the application and its machines."
  type        = string
  default     = "ubuntu@26.04"
  nullable    = false
}

variable "units" {
  description = "How many units, each on a new machine. The newest go first. It is 1 if machines is not given either."
  type        = number
  default     = null
  validation {
    condition     = var.units == null || var.machines == null
    error_message = "Give units or machines, not both."
  }
}

variable "machines" {
  description = "The ids of existing machines, each of which gets a unit."
  type        = set(string)
  default     = null
}

variable "constraints" {
  description = "Juju's constraints on new machines. A change leaves the existing ones as they are."
  type        = string
  default     = null
}

variable "config" {
  description = "The charm's options."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "space" {
  description = "The space to bind every endpoint to."
  type        = string
  default     = null
}

locals {
  name = coalesce(var.app_name, local.charm)
  # Juju makes these machines before it knows their units, and so before it knows the space that they need.
  needs_space         = var.space != null && !can(regex("(^|\\s)spaces=", var.constraints))
  machine_constraints = join(" ", compact([var.constraints, local.needs_space ? "spaces=${var.space}" : null]))
}

resource "terraform_data" "name" {
  input = local.name
}

# Given only a count, the provider removes units at random and counts those that still wait for their jobs,
# so each apply during a hold would remove more. With named machines, it removes the same units again.
resource "juju_machine" "unit" {
  count       = var.machines == null ? coalesce(var.units, 1) : 0
  name        = "${local.name}-${count.index}"
  model_uuid  = var.model_uuid
  base        = var.base
  constraints = local.machine_constraints == "" ? null : local.machine_constraints

  lifecycle {
    ignore_changes = [constraints]
    # A new name replaces the application, and Juju removes a machine with its last unit.
    replace_triggered_by = [terraform_data.name]
  }
}

locals {
  machines = var.machines == null ? toset(juju_machine.unit[*].machine_id) : var.machines
  is_empty = var.machines == null ? var.units == 0 : false
}

resource "juju_application" "this" {
  name              = local.name
  model_uuid        = var.model_uuid
  units             = local.is_empty ? 0 : null
  machines          = local.is_empty ? null : local.machines
  constraints       = var.constraints
  config            = var.config
  endpoint_bindings = var.space == null ? null : [{ space = var.space }]

  local_charm {
    name = "muster-${local.charm}"
    path = "${var.charms}/${local.charm}.charm"
    base = var.base
  }

  # The provider would replace the application. The machines above carry the constraints that count.
  lifecycle {
    ignore_changes = [constraints]
  }
}

# This fails any plan that would replace or destroy the controller or slurmdbd, or its first machine. To mean it, first take this
# resource out of the state: see docs/terraform.md.
resource "terraform_data" "keeps_state" {
  count            = contains(["slurmctld", "slurmdbd"], local.charm) ? 1 : 0
  triggers_replace = [juju_application.this.id, try(juju_machine.unit[0].machine_id, null)]

  lifecycle {
    prevent_destroy = true
  }
}

output "app_name" {
  description = "The application's name."
  value       = juju_application.this.name
}

output "id" {
  description = "The provider's id of the application. It is unknown in a plan that replaces the application."
  value       = juju_application.this.id
}
