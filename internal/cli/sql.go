package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot/sqlgen"
)

func sqlCommand() *cobra.Command {
	schema := sqlPrinter("schema", "Print the tables, as a script for an empty database", func(d sqlgen.Dialect) ([]sqlgen.Statement, error) {
		script, err := sqlgen.Schema(d)
		return []sqlgen.Statement{{Purpose: "Allot's schema for " + string(d), SQL: strings.TrimSuffix(script, ";\n")}}, err
	})
	statements := sqlPrinter("statements", "Print what a running application sends", sqlgen.Statements)
	gapless := sqlPrinter("gapless", "Print how a program in another language takes gapless numbers", sqlgen.Gapless)

	var user sqlgen.User
	grants := sqlPrinter("grants", "Print the grants that a user needs, to run in Allot's database", func(d sqlgen.Dialect) ([]sqlgen.Statement, error) {
		return sqlgen.Grants(d, user)
	})
	grants.Flags().StringVar(&user.Name, "user", "allot", "the user or role; on MySQL and MariaDB it may end in @host")
	grants.Flags().BoolVar(&user.Operator, "operator", false, "add what allot adopt and allot import write")

	return parent("sql", "Print plain SQL for a DBA, another migration tool or another language", `  allot sql schema --dialect postgres | psql shop
  allot sql grants --dialect mysql --user app
  allot sql statements --dialect mariadb
  allot sql gapless --dialect postgres`, schema, grants, statements, gapless)
}

// sqlPrinter returns a command that prints statements and connects to nothing.
func sqlPrinter(use, short string, list func(sqlgen.Dialect) ([]sqlgen.Statement, error)) *cobra.Command {
	c := &cobra.Command{Use: use + " --dialect D", Short: short, Args: cobra.NoArgs, Example: "  allot sql " + use + " --dialect postgres"}
	name := c.Flags().String("dialect", "", "mysql, mariadb, postgres or sqlite")
	_ = c.MarkFlagRequired("dialect")
	_ = c.RegisterFlagCompletionFunc("dialect", cobra.FixedCompletions([]string{"mysql", "mariadb", "postgres", "sqlite"}, cobra.ShellCompDirectiveNoFileComp))
	c.RunE = func(c *cobra.Command, _ []string) error {
		d, err := sqlgen.ParseDialect(*name)
		if err != nil {
			return err
		}
		statements, err := list(d)
		if err != nil {
			return err
		}
		if wantsJSON(c) {
			return printJSON(c, statements)
		}
		var out strings.Builder
		for i, s := range statements {
			if i == 0 || s.Purpose != statements[i-1].Purpose {
				fmt.Fprintf(&out, "\n-- %s\n", s.Purpose)
			}
			out.WriteString(s.SQL + ";\n")
		}
		_, err = fmt.Fprint(c.OutOrStdout(), out.String()[1:])
		return err
	}
	return jsonFlag(c)
}
