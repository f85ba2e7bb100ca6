package cuda

// WrongSM is where a planted fault lies.
const WrongSM = 17

// CompareSMs prints the comparison of all SMs. wrong says whether a unit of WrongSM differs.
func (p *Run) CompareSMs(wrong func(unit string) bool) {
	reached := make([]int, p.Model.SMs)
	for sm := range reached {
		reached[sm] = sm
	}
	for _, unit := range []string{"tensor", "fp32", "fp64", "integer", "shared"} {
		if wrong(unit) {
			p.Print("wrong_sm", Fields{"unit": unit, "sm": WrongSM, "wrong_rounds": 3})
		}
		p.Print("sm_unit", Fields{"unit": unit, "rounds": 400, "split_rounds": 0, "reached": reached})
	}
}

// LocateFault prints what a program adds after a wrong result, if it had one.
func (p *Run) LocateFault() {
	if p.code == 1 {
		p.Worked += 3
		p.CompareSMs(func(unit string) bool { return unit == "tensor" })
	}
}
