variable "model_uuid" {
  description = "The model to deploy to."
  type        = string
}

variable "charms" {
  description = "The folder of the .charm files: dist after `make pack`, or one architecture's folder of a release."
  type        = string
}

variable "base" {
  description = "The Ubuntu release of every application, so that all have one release of Slurm."
  type        = string
  default     = null
}

variable "space" {
  description = "The space that the cluster runs on."
  type        = string
  default     = null
}

variable "controller" {
  description = "The slurmctld application."
  type = object({
    app_name    = optional(string)
    units       = optional(number)
    machines    = optional(set(string))
    constraints = optional(string)
    config      = optional(map(string))
  })
  default  = {}
  nullable = false
}

variable "compute" {
  description = "The slurmd applications by name, which is also that of their partitions."
  type = map(object({
    units       = optional(number)
    machines    = optional(set(string))
    constraints = optional(string)
    config      = optional(map(string))
  }))
  default  = { slurmd = { units = 2 } }
  nullable = false
}

variable "login" {
  description = "The sackd application, or null for none."
  type = object({
    app_name    = optional(string)
    units       = optional(number)
    machines    = optional(set(string))
    constraints = optional(string)
    config      = optional(map(string))
  })
  default = {}
}

variable "accounting" {
  description = "The slurmdbd application, or null for none. Its database is local, unless config names a server or database names an application to relate."
  type = object({
    app_name    = optional(string)
    units       = optional(number)
    machines    = optional(set(string))
    constraints = optional(string)
    config      = optional(map(string))
    database    = optional(object({ app_name = string, endpoint = optional(string, "database") }))
  })
  default = null
}

variable "rest" {
  description = "The slurmrestd application, or null for none."
  type = object({
    app_name    = optional(string)
    units       = optional(number)
    machines    = optional(set(string))
    constraints = optional(string)
    config      = optional(map(string))
  })
  default = null
}
