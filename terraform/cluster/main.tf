# A whole cluster. With `accounting = {}` and the other defaults, it is that of bundle.yaml.

terraform {
  required_version = ">= 1.9"
  required_providers {
    juju = { source = "juju/juju", version = "> 2.2.1" }
  }
}

module "controller" {
  source = "../slurmctld"

  model_uuid  = var.model_uuid
  charms      = var.charms
  base        = var.base
  space       = var.space
  app_name    = var.controller.app_name
  units       = var.controller.units
  machines    = var.controller.machines
  constraints = var.controller.constraints
  config      = var.controller.config
}

# Each member depends on the controller, which must get a new charm first.
module "compute" {
  source   = "../slurmd"
  for_each = var.compute

  model_uuid  = var.model_uuid
  charms      = var.charms
  base        = var.base
  space       = var.space
  app_name    = each.key
  units       = each.value.units
  machines    = each.value.machines
  constraints = each.value.constraints
  config      = each.value.config

  depends_on = [module.controller]
}

module "login" {
  source = "../sackd"
  count  = var.login == null ? 0 : 1

  model_uuid  = var.model_uuid
  charms      = var.charms
  base        = var.base
  space       = var.space
  app_name    = var.login.app_name
  units       = var.login.units
  machines    = var.login.machines
  constraints = var.login.constraints
  config      = var.login.config

  depends_on = [module.controller]
}

module "accounting" {
  source = "../slurmdbd"
  count  = var.accounting == null ? 0 : 1

  model_uuid  = var.model_uuid
  charms      = var.charms
  base        = var.base
  space       = var.space
  app_name    = var.accounting.app_name
  units       = var.accounting.units
  machines    = var.accounting.machines
  constraints = var.accounting.constraints
  config      = local.relates_database ? var.accounting.config : merge({ database = "local" }, var.accounting.config)

  depends_on = [module.controller]
}

module "rest" {
  source = "../slurmrestd"
  count  = var.rest == null ? 0 : 1

  model_uuid  = var.model_uuid
  charms      = var.charms
  base        = var.base
  space       = var.space
  app_name    = var.rest.app_name
  units       = var.rest.units
  machines    = var.rest.machines
  constraints = var.rest.constraints
  config      = var.rest.config

  depends_on = [module.controller]
}

locals {
  relates_database = try(var.accounting.database, null) != null

  # Each application that is related to the controller, with the controller's endpoint for it.
  members = merge(
    { for name, app in module.compute : "compute/${name}" => { app = app, endpoint = module.controller.requires.slurmd } },
    { for app in module.login : "login" => { app = app, endpoint = module.controller.requires.sackd } },
    { for app in module.accounting : "accounting" => { app = app, endpoint = module.controller.requires.slurmdbd } },
    { for app in module.rest : "rest" => { app = app, endpoint = module.controller.requires.slurmrestd } },
  )
}

# Juju removes an application's relations with it, and the provider does not notice that in the same plan.
resource "terraform_data" "ends" {
  for_each = local.members
  input    = [module.controller.id, each.value.app.id]
}

resource "juju_integration" "member" {
  for_each   = local.members
  model_uuid = var.model_uuid

  application {
    name     = module.controller.app_name
    endpoint = each.value.endpoint
  }
  application {
    name     = each.value.app.app_name
    endpoint = each.value.app.provides.slurmctld
  }

  lifecycle {
    replace_triggered_by = [terraform_data.ends[each.key]]
  }
}

resource "terraform_data" "accounting" {
  count = length(module.accounting)
  input = module.accounting[0].id
}

resource "juju_integration" "database" {
  count      = local.relates_database ? 1 : 0
  model_uuid = var.model_uuid

  application {
    name     = module.accounting[0].app_name
    endpoint = module.accounting[0].requires.database
  }
  application {
    name     = var.accounting.database.app_name
    endpoint = var.accounting.database.endpoint
  }

  lifecycle {
    replace_triggered_by = [terraform_data.accounting[count.index]]
  }
}

output "controller" {
  description = "The controller's app_name, and the endpoints that it provides and requires."
  value       = module.controller
}

output "app_names" {
  description = "The name of every application of the cluster."
  value       = concat([module.controller.app_name], [for member in local.members : member.app.app_name])
}
