version: "2"

run:
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - gocheckcompilerdirectives
    - gochecknoinits
    - misspell
    - nilnesserr
    - nolintlint
    - rowserrcheck
    - unconvert
  exclusions:
    presets: [std-error-handling]
  settings:
    staticcheck:
      # The defaults, less QF1008: naming an embedded field is often clearer.
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF1008]
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way. In these lists a trailing $ names one package, and
    # no $ names all below it.
    depguard:
      rules:
        vocabulary:
          list-mode: strict
          files: ["${config-path}/*.go", "!$test"]
          allow: [$gostd]
        sqlgen:
          list-mode: strict
          files: ["${config-path}/sqlgen/**", "!$test"]
          allow: [$gostd, github.com/allot/allot$, github.com/allot/allot/internal/core/sqltext]
          deny:
            - { pkg: database/sql, desc: sqlgen does no I/O }
            - { pkg: net, desc: sqlgen does no I/O }
            - { pkg: os, desc: sqlgen does no I/O }
        dualbuffer:
          list-mode: strict
          files: ["${config-path}/dualbuffer/**", "!$test"]
          allow:
            - $gostd
            - github.com/allot/allot$
            - github.com/sethvargo/go-retry
            - golang.org/x/sync
            - golang.org/x/sys/cpu
          deny:
            - { pkg: database/sql, desc: dualbuffer serves any Source and knows no SQL }
        migrations:
          list-mode: strict
          files: ["${config-path}/migrations/**", "!$test"]
          allow:
            - $gostd
            - github.com/allot/allot$
            - github.com/allot/allot/internal/core/sqltx
            - github.com/allot/allot/internal/core/counter
            - github.com/allot/allot/internal/core/searchpath
            - github.com/allot/allot/internal/core/sqltext
            - github.com/allot/allot/internal/core/sqlerr
            - github.com/allot/allot/migrations/schema
            - github.com/gofrs/flock
            - github.com/pressly/goose/v3
            - github.com/sethvargo/go-retry
        allocator:
          list-mode: strict
          files:
            - "${config-path}/allocator/**"
            - "${config-path}/internal/core/**"
            - "!${config-path}/internal/core/coalesce/ordertest/**"
            - "${config-path}/internal/dsn/*.go"
            - "${config-path}/connect/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/allot/allot$
            - github.com/allot/allot/dualbuffer
            - github.com/allot/allot/internal/core
            - github.com/allot/allot/internal/dsn$
            - github.com/allot/allot/migrations/schema
            - github.com/jmoiron/sqlx
            - golang.org/x/text
            - github.com/sethvargo/go-retry
            - golang.org/x/sync
        libraries:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!${config-path}/bench/**"
            - "!${config-path}/cmd/**"
            - "!${config-path}/e2e/**"
            - "!${config-path}/examples/**"
            - "!${config-path}/internal/cli/**"
            - "!${config-path}/internal/testdb/**"
          deny:
            - { pkg: github.com/go-sql-driver/mysql, desc: the app chooses its SQL driver }
            - { pkg: github.com/jackc/pgx, desc: the app chooses its SQL driver }
            - { pkg: modernc.org/sqlite, desc: the app chooses its SQL driver }
            - { pkg: gorm.io/driver, desc: the app chooses its SQL driver }
            - { pkg: github.com/allot/allot/internal/cli, desc: it imports SQL drivers }
            - { pkg: github.com/allot/allot/internal/testdb, desc: it is for tests }
            - { pkg: github.com/testcontainers, desc: it is for tests }
