package limits

// CarryActivity gives each rule that of the earlier one with its name. It comes before the rules are used.
func CarryActivity(next, previous map[string]*Rule) {
	for name, rule := range next {
		if rule.Activity = new(Activity); previous[name] != nil {
			rule.Activity = previous[name].Activity
		}
	}
}

// Shared reports whether a rule's counters are in Redis, and so the same from every node.
func (c *Counting) Shared(rule *Rule) bool { return c.StoreOf(rule) != Store(c.Local) }

// Revise tells the stores of each limit whose arithmetic has changed. Counters need no carrying over,
// since their stores know only names, but one that is idle would expire by the old settings.
func (c *Counting) Revise(next, previous map[string]*Rule) {
	var edited, global Rules
	for name, rule := range next {
		// A rule that is new to this process may have saved counters, from other settings.
		if old := previous[name]; old == nil || !old.SameArithmetic(rule) {
			if edited = append(edited, rule); old != nil && c.Shared(rule) {
				global = append(global, rule)
			}
		}
	}
	c.Local.Revise(edited)
	c.Global.Revise(global)
}
