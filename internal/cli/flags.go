package cli

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// A number is a flag that holds a whole decimal number. pflag's own integer flags
// would read 010 as eight.
type number struct {
	value *int64
	least int64
	words map[string]int64 // names that stand for numbers, such as int32
}

// grouped matches digits in groups of three, as in 1,000,000 or 1_000_000. A comma
// anywhere else, as in 1,5, might be a decimal comma, so it is refused.
var grouped = regexp.MustCompile(`^[1-9]\d{0,2}([,_]\d{3})+$`)

func (n number) Set(s string) error {
	s = strings.ToLower(strings.TrimSpace(s))
	if v, ok := n.words[s]; ok {
		*n.value = v
		return nil
	}
	if grouped.MatchString(s) {
		s = strings.NewReplacer(",", "", "_", "").Replace(s)
	}
	v, err := strconv.ParseInt(s, 10, 64)
	if err != nil || v < n.least {
		choices := append([]string{fmt.Sprintf("a whole number from %d to %d", n.least, int64(math.MaxInt64))}, slices.Sorted(maps.Keys(n.words))...)
		return fmt.Errorf("give %s", strings.Join(choices, ", or "))
	}
	*n.value = v
	return nil
}

func (n number) String() string { return itoa(*n.value) }
func (number) Type() string     { return "N" }

// limitValue returns the flag value for a tag's limit.
func limitValue(limit *int64) number {
	return number{value: limit, words: map[string]int64{"none": 0, "int32": math.MaxInt32, "js": 1<<53 - 1}}
}

// countFlag adds the flag -n to c, and returns its value.
func countFlag(c *cobra.Command) *int64 {
	n := new(int64(1))
	c.Flags().VarP(number{value: n, least: 1}, "count", "n", "how many to print")
	return n
}

// A choice is a flag that holds one of a few words.
type choice struct {
	value *string
	words []string
}

func (c choice) Set(s string) error {
	s = strings.ToLower(strings.TrimSpace(s))
	if !slices.Contains(c.words, s) {
		return fmt.Errorf("give one of %s", strings.Join(c.words, ", "))
	}
	*c.value = s
	return nil
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return strings.Join(c.words, "|") }

// choiceFlag adds a flag whose default is the first of words, and returns its value.
func choiceFlag(c *cobra.Command, name, usage string, words ...string) *string {
	value := new(words[0])
	c.Flags().Var(choice{value, words}, name, usage)
	_ = c.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	return value
}
