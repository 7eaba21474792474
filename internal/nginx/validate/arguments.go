package validate

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

const (
	// poolAlignment is what the size of a memory pool must be a multiple of.
	poolAlignment = 16
	// maxSubFilters is the most sub_filter directives that a block can have.
	maxSubFilters = 255
)

func (c *checker) noEmptyArgument(u use, args []string) {
	if slices.Contains(args, "") {
		c.invalid(u, "", "it cannot be empty")
	}
}

// wholeVariable checks an argument that is one variable as a whole, given without its "$".
func (c *checker) wholeVariable(u use, name string) {
	if _, ok := c.variableName(u, "$"+name); ok {
		c.useVariable(u.in.section, u.Directive, name)
	}
}

// cacheWithMax checks the caches of open files and certificates.
func (c *checker) cacheWithMax(u use) {
	if slices.Contains(u.Args, "off") {
		return
	}
	if text, ok := c.require(u, 0, "max="); ok && u.Name == "open_log_file_cache" {
		if n, ok := number(text); ok && n == 0 {
			c.invalid(u, "max="+text, "it must be at least 1")
		}
	}
}

func (c *checker) disableSymlinks(u use) {
	froms := 0
	for _, a := range u.Args {
		if strings.HasPrefix(a, "from=") {
			froms++
		}
	}
	if froms != len(u.Args)-1 || froms > 0 && slices.Contains(u.Args, "off") {
		c.fail(u.Directive, ruleArguments, `"disable_symlinks" takes "off" alone, or one of "on" and "if_not_owner" with or without "from="`)
	}
}

func (c *checker) poolSize(u use) {
	if n, _ := catalog.Size.Parse(u.Args[0]); n%poolAlignment != 0 {
		c.invalid(u, u.Args[0], "it must be a multiple of 16")
	}
}

func (c *checker) powerOfTwo(u use) {
	if n, _ := catalog.Size.Parse(u.Args[0]); bits.OnesCount64(uint64(n)) > 1 {
		c.invalid(u, u.Args[0], "it must be a power of two")
	}
}

func (c *checker) subFilter(u use) {
	c.noEmptyArgument(u, u.Args[:1])
	if len(u.in.setting(u.Name).more) == maxSubFilters {
		c.fail(u.Directive, ruleArguments, `a block can have at most %d "sub_filter" directives`, maxSubFilters)
	}
}

func (c *checker) expires(u use) {
	if len(u.Args) < 2 || u.Args[0] != "modified" {
		return
	}
	if a := u.Args[1]; a == "off" || a == "epoch" || a == "max" || strings.HasPrefix(a, "@") && !strings.Contains(a, "$") {
		c.invalid(u, a, `only a length of time may follow "modified"`)
	}
}

func (c *checker) useridMark(u use) {
	if a := u.Args[0]; a != "off" && a != "=" && (len(a) != 1 || a == "_" || arg.NameLen(a) == 0) {
		c.invalid(u, a, `it must be "off", or one letter, digit or "="`)
	}
}

func (c *checker) modernBrowser(u use) {
	browsers := []string{"msie", "gecko", "opera", "safari", "konqueror"}
	switch {
	case len(u.Args) == 1:
		if u.Args[0] != "unlisted" {
			c.invalid(u, u.Args[0], `it must be "unlisted", or have a version after it`)
		}
	case !slices.Contains(browsers, strings.ToLower(u.Args[0])):
		c.invalid(u, u.Args[0], "the browser must be "+oneOf(browsers))
	case strings.Trim(u.Args[1], "0123456789.") != "":
		c.invalid(u, u.Args[1], "a version is made of digits and dots")
	}
}

func (c *checker) imageFilter(u use) {
	want := map[string]int{"rotate": 1, "resize": 2, "crop": 2}[u.Args[0]]
	if len(u.Args)-1 != want {
		c.fail(u.Directive, ruleArguments, `%s in "image_filter" takes %d values, and has %d`, quote(u.Args[0]), want, len(u.Args)-1)
		return
	}
	for _, a := range u.Args[1:] {
		switch n, _ := number(a); {
		case strings.Contains(a, "$"):
		case want == 1 && n != 90 && n != 180 && n != 270:
			c.invalid(u, a, "the angle must be 90, 180 or 270")
		case want == 2 && n == 0 && a != "-":
			c.invalid(u, a, `it must be a number of pixels or "-"`)
		}
	}
}
