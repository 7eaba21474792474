// Package syntax turns nginx configuration files into a tree of directives, and prints such a tree.
//
// Parse splits a file into words exactly as nginx does, and reports each syntax error at the line
// that nginx would name. Load also follows includes, and supplies what a repository usually leaves
// out: the main file around a fragment, and the files that come with nginx. Neither panics or reads
// outside the tree, and both give a tree even for a broken config. LoadSystem is Load for the files
// of a container, where no path has to be guessed.
//
// The package knows only the few directives that shape a config. Whether a directive exists, and is
// allowed where it stands with the arguments that it has, is for the validate package to say.
package syntax

// The rules of this package's findings.
const (
	// RuleSyntax is a fault within one directive. The blocks around it were read as they were meant.
	RuleSyntax = "syntax"
	// RuleBraces is a "}" too many or too few. Directives of that file may be in the wrong block.
	RuleBraces = "unbalanced-braces"
	// RuleEncoding is a byte order mark, UTF-16, or line ends that nginx does not know.
	RuleEncoding = "encoding"
	// RuleTemplate is a file that has to be rendered before nginx can read it.
	RuleTemplate = "template-syntax"
	// RuleLimit is input past one of the limits below.
	RuleLimit = "input-limit"
	// RuleIncludeCycle is a file that includes itself.
	RuleIncludeCycle = "include-cycle"
	// RuleUnreadable is a folder, a device or a link out of the tree where a file should be.
	RuleUnreadable = "unreadable-file"
	// RuleMissingInclude warns of an include whose content is unknown.
	RuleMissingInclude = "missing-include"
	// RuleUnfilled warns of a ${VAR} that stands for whole directives.
	RuleUnfilled = "unfilled-variable"
	// RuleAssumed notes that an include was taken to mean files that are elsewhere in the tree.
	RuleAssumed = "assumed-include"
)

const (
	// MaxFileSize is several times the largest real files, which are geo lists of the whole internet.
	MaxFileSize = 64 << 20
	// maxDepth bounds nested blocks and nested includes, and so the recursion of every later stage.
	// Real configs stay under ten.
	maxDepth = 100
	// maxErrors bounds the report on a file that is not a config at all.
	maxErrors = 1000
	// maxDirectives and maxText bound a config once its includes are spliced in: thirty small files
	// that each include the next twice would make a billion directives.
	maxDirectives = 5_000_000
	maxText       = 4 * MaxFileSize
	// bufferSize is NGX_CONF_BUFFER. nginx refuses a word or a comment that does not fit in it.
	bufferSize = 4096
)
