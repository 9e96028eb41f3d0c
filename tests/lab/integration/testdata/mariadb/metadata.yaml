name: mariadb
summary: A MariaDB server for the integration tests.
description: Installs mariadb-server, and makes a database and a user for each related application.
provides:
  database:
    interface: mysql_client
