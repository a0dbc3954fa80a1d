import json
from fractions import Fraction

import pytest
from hypothesis import given, strategies as st

from anchorlab.raters.equivalence import equivalent
from anchorlab.raters.final_answer import final_answer
from anchorlab.raters.normal_form import match, normal_form


def pairs(table):
    """Lines of `gold ~ response ~ response ...`."""
    rows = (line.strip().split(" ~ ") for line in table.strip().splitlines())
    return [(gold, response) for gold, *responses in rows for response in responses]


SAME = r"""
    18 ~ \$18 ~ $18.00 ~ 18 apples ~ \text{18 dollars} ~ 18\text{ dollars} ~ **18** ~ 18. ~ +18 ~ 018 ~ １８
    18 ~ eighteen ~ x = 18 ~ 3 \times 6 = 18 ~ 3 x 6 = 18 ~ \mathbf{18} ~ \frac{36}{2} ~ 18 dollars per day
    18 ~ \text{Total} = 18 ~ 9 \text{ eggs} \times \$2 = \$18 ~ about 18 ~ 18 in total ~ \$ 18 ~ 18$ ~ (18)
    18 ~ \text{Janet makes \$18 every day.} ~ 18 \, \text{m} ~ 18km ~ 18^\circ ~ 18th ~ \boxed{\boxed{18}}
    18 ~ \sqrt{324} ~ 2 \cdot 3^2 ~ 18\,\mathrm{cm}^2 ~ 18 times ~ 18 years old ~ x \approx 18
    18 ~ 18 \text{ m/s}
    1000 ~ 1,000 ~ 1{,}000 ~ 1\,000 ~ 1,\!000 ~ 1 000 ~ 1e3 ~ 1 \times 10^3 ~ 10^3
    1000 ~ 1 thousand ~ one thousand
    2,500,000 ~ 2.5 million ~ \$2.5\text{ million} ~ 2.5 × 10⁶
    -5 ~ −5 ~ -\$5 ~ \$-5 ~ negative 5 ~ - 5 ~ minus five
    1/2 ~ 0.5 ~ .50 ~ \dfrac12 ~ \tfrac{2}{4} ~ ½ ~ 50\% ~ 0{,}5 ~ 2^{-1} ~ \frac{\sqrt{4}}{4}
    1.5 ~ 1 1/2 ~ 1\frac{1}{2} ~ 1½ cups ~ 1,50 €
    1/3 ~ 0.333333 ~ 0.3333333333333333 ~ \frac{1}{3} \approx 0.33
    0.62 ~ 0.6199999999999999
    28\% ~ 28 ~ 0.28 ~ 28 percent ~ \frac{7}{25}
    5 cm ~ 5 centimetres ~ 5\text{cm} ~ 5
    2\sqrt{2} ~ \sqrt{8} ~ 2√2 ~ 2*sqrt(2) ~ 2\sqrt2 \text{ cm} ~ 2.828427
    \frac{\pi}{2} ~ π/2 ~ pi/2 ~ 0.5\pi
    (x+1)^2 ~ x^2+2x+1 ~ x² + 2x + 1 ~ y = (1+x)^2 ~ x**2 + 2*x + 1
    y = 2x + 1 ~ 2x - y + 1 = 0 ~ 2x+1 ~ y=1+2x
    \{1,2,3\} ~ \{3, 2, 1\} ~ 3, 1, 2 ~ 1, 2 and 3
    x = 2, x = 3 ~ 2, 3 ~ x = 3 \text{ or } x = 2 ~ \boxed{2} and \boxed{3}
    [0, 1) ~ \left[0,1\right) ~ 0 \le x < 1 ~ x \in [0,1)
    (-\infty, 2] \cup (3, \infty) ~ (3,∞) ∪ (-∞,2]
    (1, \frac12) ~ (1,0.5) ~ (x, y) = (1, 1/2)
    3 + 4i ~ 4i + 3
    \pi (R^2 - r^2) ~ \pi (R - r)(R + r)
    R_1 + r_1 ~ r_1 + R_1
    500000 ~ 5 lakh
    C ~ C. John F. Kennedy
    \sin^2 x + \cos^2 x ~ 1
    B ~ b ~ (B) ~ \textbf{B} ~ \text{(B)} ~ B. ~ B) ~ Option B ~ (B) 12 ~ B. Paris ~ \textbf{(B) } 12 ~ **B**
    12 ~ (B) 12 ~ \text{B: } 12
    yes ~ True ~ YES ~ \text{Yes} ~ Yes, it is. ~ Yes!
    no ~ false ~ No. ~ No, there is no such thing.
    The Eiffel Tower ~ eiffel tower ~ \text{Eiffel Tower}. ~ "the Eiffel Tower"
    3:30 pm ~ 3:30 P.M. ~ 03:30pm
    204_5 ~ 204_{5} ~ 204 ~ 204₅ ~ (204)_5 ~ 204_{\text{five}} ~ 204 (base 5)
    204 ~ 204_{10} ~ 204_{\text{ten}}
    ¬Q ~ ~Q ~ \neg Q ~ \lnot Q ~ \sim Q ~ {\sim}Q ~ ∼Q ~ \sim\,Q ~ !Q ~ not Q
    ¬Q ~ \text{~Q} ~ \neg(Q) ~ $\neg{Q}$
    K ⊃ ~L ~ K \to \neg L ~ K→¬L ~ K -> ~L ~ K \supset \sim L ~ K⊃~L
    ~(K • L) ∨ M ~ \neg (K \land L) \lor M ~ ~(K & L) v M ~ ¬(K · L) ∨ M
    (∀x)~Fx ~ (\forall x) \neg Fx
    7 ~ 7~cm ~ 7 \mathrm{~cm} ~ ~7 ~ \textbf{(B)}~7 ~ \text{Answer: 7} ~ \textbf{Final answer:}\ 7
    23 ~ 23^{rd} ~ 23^\text{rd} ~ 23^{\mathrm{rd}}\text{ row} ~ 23\text{rd} ~ 23\textsuperscript{rd} ~ 23ʳᵈ
    23 ~ twenty-third ~ \text{the twenty-third} ~ Twenty-third row ~ the 23rd row ~ 第23 ~ 23º
    12th ~ twelfth ~ twelve
    140 ~ one hundred and forty ~ one hundred fortieth
    45 ~ 45元 ~ 45\text{元} ~ 45 个 ~ 45円 ~ 45원 ~ 45 рублей ~ 45 м ~ 45 रुपये ~ ৪৫ টাকা
    45 ~ 45 บาท ~ ₹45 ~ 45 ₽ ~ 45（元）
    45 km ~ 45千米 ~ 45公里 ~ 45 км
    450000 ~ 45万 ~ 45万元 ~ 45만 원 ~ 450 тысяч ~ 4.5 लाख ~ 450_000
    e^{3} - 2 ~ -2 + exp(3) ~ math.exp(3) - 2 ~ E**3 - 2
    \frac{\sqrt{1+\sqrt{2}}}{2} ~ sqrt(1 + sqrt(2))/2 ~ (1 + 2**0.5)**(1/2)/2 ~ np.sqrt(1 + np.sqrt(2)) / 2
    \frac{3}{8} ~ Fraction(3, 8) ~ Rational(3, 8) ~ np.float64(0.375) ~ 3.75e-01 ~ 3 * 2**-3
    4096 ~ 2**12 ~ 2 ** 12 ~ pow(2, 12)
    2 + 5i ~ 2 + 5*I ~ (2+5j)
    [1, \infty) ~ [1, oo) ~ Interval.Ropen(1, oo) ~ [1, inf) ~ x >= 1
    \infty ~ oo ~ inf
    \frac{\pi}{4} ~ atan(1) ~ math.pi/4
    |x| + 3\ln 2 ~ Abs(x) + 3*log(2)
    120 ~ factorial(5) ~ binomial(10, 3)
    \begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix} ~ Matrix([[1, 2], [3, 4]]) ~ [[1, 2], [3, 4]]
    04/09/2021 ~ 4/9/2021 ~ 04-09-2021
    2021-04-19 ~ April 19, 2021 ~ 19th Apr 2021 ~ 04/19/2021 ~ 19.4.2021
    Roe v Wade ~ roe v. wade
    D ~ D - Copper ~ Ⓓ ~ \text{Answer: D} ~ \text{The answer is (D)}
"""
DIFFERENT = r"""
    \frac{1}{23} ~ \frac{12}{3}
    1/23 ~ 12/3
    1e-7 ~ 2e-7 ~ 0 ~ 0.0000002 ~ 2^{-23} ~ \frac{1}{10^{8}}
    (0.0000001, 1) ~ (0.0000002, 1) ~ (0, 1)
    2^{-2000} ~ 2^{-2001} ~ 0
    10^{20} ~ 10^{20}+1 ~ 100000000000000000001
    1,000 ~ 1.000 ~ 1 ~ 1, 000 ~ 100 ~ 1,0000
    1.2 ~ 1,2 ~ 12 ~ 1/2
    23 ~ 2 3 ~ 2,3 ~ 2.3 ~ 2^3 ~ 2³ ~ 2_3
    1/3 ~ 0.33 ~ 0.333 ~ 0.333335
    0.123456 ~ 0.123457 ~ 0.1234561
    5 ~ -5 ~ 5x ~ 5m ~ 5 x ~ 5 xy ~ 5ab ~ 5k ~ 5 million ~ 5! ~ 5^2 ~ 5² ~ 5\pi ~ 5 pi ~ 5i ~ 5\sqrt{2} ~ 5√2
    5 ~ 5 or 6 ~ 4 or 5 ~ 4, 5 ~ 4 to 5 ~ 4-5 ~ not 5 ~ at least 5 ~ more than 5 ~ 5 more than x ~ 5 squared
    5 ~ x > 5 ~ x \ne 5 ~ \pm 5 ~ 2x = 5 ~ x + y = 5 ~ \sqrt{5} ~ \log 5 ~ sin 5 ~ 5 and a half ~ 5 dozen
    5 ~ 5 sixths ~ x = 4, y = 5 ~ 5:00 ~ 5.5 ~ 15 ~ 0.5 ~ 5/2 ~ H5N1 ~ half of 5 ~ square root of 5
    5 ~ 5 or more
    5 ~ 5 + x ~ x - 5 ~ 5\text{e} ~ 5 \cdot 10^3 ~ 0.\overline{5} ~ 5 hours 30 minutes ~ 2 hours 5 minutes
    5 ~ 5 times x ~ twice 5 ~ 5 over x ~ (5, 5) ~ 5 below zero ~ 10 minus 5 ~ 5 ninths ~ 5 lakh ~ 5 万
    5 cm ~ 5 km ~ 5 kg ~ 5 cents
    \$5 ~ 5 cents ~ €5
    3 cats ~ 3 dogs
    3 am ~ 3 p.m.
    May 5 ~ June 5
    x = 5 ~ y = 5
    28 ~ 0.28
    0.5\% ~ 50\%
    2\sqrt{2} ~ 2 ~ 2.83
    2\sqrt{2} cm ~ 2\sqrt{2} km
    2:30 ~ 1:15 ~ 2:30 pm
    10/5/2020 ~ 20/10/2020
    1990-1995 ~ 2000-2005
    204_5 ~ 204_6
    (1, 2) ~ (2, 1) ~ [1, 2] ~ (1, 2]
    x = 1, y = 2 ~ x = 2, y = 1
    \{1, 2\} ~ \{1, 2, 3\} ~ 2
    x < 1 ~ x \le 1 ~ x > 1
    x + 1 ~ y + 1 ~ x - 1
    R + r ~ 2r
    R - r ~ r - R
    A ~ B ~ A or B ~ (A) and (B) ~ A, B ~ not A ~ A dog ~ (A) or (B) ~ AB ~ A. 5 B. 6
    A. Lincoln ~ A. Smith
    yes ~ no ~ not true ~ yes and no ~ True, False ~ 1 ~ yesterday ~ It is not true.
    no ~ No. 5 ~ nobody ~ No one knows ~ No, wait, yes
    dog ~ god ~ dogs ~ not a dog ~ It is not a dog.
    AB ~ BA
    C ~ C++ ~ C# ~ C - 5
    Q ~ ~Q ~ \neg Q ~ \sim Q ~ ¬Q ~ !Q ~ \overline{Q} ~ \bar{Q} ~ Q' ~ -Q ~ Q^c ~ \text{~}Q ~ Q̄ ~ Q_1
    K ⊃ L ~ K ⊃ ~L ~ ~K ⊃ L ~ ~(K ⊃ L) ~ L ⊃ K ~ K ≡ L ~ K⊃~L
    ~K ∨ L ~ ~(K ∨ L) ~ ~K • L ~ ~~K ∨ L
    (∃x)Fx ~ (∃x)~Fx ~ ~(∃x)Fx
    K and L ~ K and ~L
    A + B ~ \overline{A} + B ~ A' + B ~ \overline{A + B}
    x \in A ~ x \notin A ~ x \not\in A ~ x ∉ A
    x = 3 ~ x != 3 ~ x \not= 3
    5 ~ one fifth ~ a fifth ~ fifth largest ~ fifteenth ~ fifth root
    5 ~ 5α ~ 5千 ~ 5以上 ~ 不是5 ~ 5点半 ~ 5 тысяч
    5元 ~ 5美元 ~ 5米
    04/09/2021 ~ 09/04/2021 ~ 4/9/2012 ~ April 9, 2021
"""


@pytest.mark.parametrize(("gold", "response"), pairs(SAME))
def test_same(gold, response):
    assert equivalent(gold, response)


@pytest.mark.parametrize(("gold", "response"), pairs(DIFFERENT))
def test_different(gold, response):
    assert not equivalent(gold, response)
    assert not equivalent(response, gold)


@pytest.mark.parametrize(
    ("response", "right", "wrong"),
    [
        ("She has 9 eggs.\n9 * 2 = $<<9*2=18>>18 in 1 day\nA: 18", "18", "1"),
        ("It costs 5 a day.\nA: -1,200.50", "-1200.5", "1200.5"),
        ("First 3, then 4.\nA: 7/14", "0.5", "14"),
        ("First 3, then 4.\nA: 10+John's age", "10+John's age", "10"),
        ("Take 3 from 21.\n#### 18", "18", "21"),
        (r"I get \boxed{17}. No, wait: \boxed{18}.", "18", "17"),
        (r"<think>\boxed{17}</think>So she makes $18 a day.", "18", "17"),
        ("She pays $5 and then $13, so she spends $18.", "18", "13"),
        ("The answer is 18, since 9 times 2 makes that.", "18", "2"),
        ("The answer is 18 because she sells 9 eggs.", "18", "9"),
        ("He has 3 bags. So he has 18 apples, not 20.", "18", "20"),
        ("We add them up. After 5 days she has 18.", "18", "5"),
        ("**Final Answer**\n18 dollars\n\nI checked it 2 times.", "18", "2"),
        (r"Expanding gives 4 terms. The sum is $2\sqrt{3}$. I hope that helps.", r"\sqrt{12}", "3"),
        ("Add 1 and 2. The total is 3 million.", "3000000", "3"),
        ("Option A fails. The answer is (C).", "C", "A"),
        ("Option A fails. The correct option is C.", "C", "A"),
        ("Yes. He plays hockey, so it fits.", "yes", "no"),
        ("He plays football. So the answer is no, it does not fit.", "no", "yes"),
        ("Lyon is smaller. The capital is Paris.", "Paris", "Lyon"),
    ],
)
def test_whole_solutions(response, right, wrong):
    assert equivalent(right, response)
    assert not equivalent(wrong, response)


METALS = "Which conducts best?\n(A) Iron\n(B) Copper wire\n(C) -4\n(D) 4"


@pytest.mark.parametrize(
    ("question", "gold", "right", "wrong"),
    [
        (METALS, "B", "B - Copper wire | B — copper wire | B Copper wire | B, Copper wire", "B - Iron"),
        (METALS, "B", "B (Copper wire) | [B] Copper wire | Copper wire - B | B.Copper wire", "C Copper wire"),
        (METALS, "B", r"B\ \text{Copper wire} | Option B -> Copper wire | Answer: B", "B or Iron | B - A"),
        (METALS, "D", "D - 4 | D 4 | D = 4", "C -4 | D -4 | C - 4"),
        ("Is 57 a prime number?", "no", "not prime | 57 is not prime | It isn't | non-prime", "prime | 57"),
        ("Is 59 prime?", "True", "prime | 59 is prime | It is.", "not prime | 57 is prime | 59 | odd"),
        ('Is the following sentence plausible? "Ann dunked a puck."', "no", "Implausible", "plausible"),
        ("Is it impossible to fold it?", "no", "possible | not impossible", "impossible"),
        ("Is the argument valid or invalid?", "yes", "valid | The argument is valid", "invalid | argument"),
        ("Cork is light. Does cork float?", "yes", "It floats | Cork floats | It does", "It doesn't float"),
        ("can an emu fly", "no", "An emu cannot fly | An emu can't | It can't", "An emu can fly | emu"),
        ("Is Mars larger than Venus?", "yes", "Mars is larger", "Venus | Mars | Venus is larger than Mars"),
        ("True or false: 57 is prime.", "False", "not prime", "prime"),
        ("Will has 3 pens in a bag. Does he lose any? How many are left?", "3", "3 pens", "4 pens"),
        ("What follows?\n(A) H\n(B) ~H\n(C) ~~H", "B", r"B - ~H | (B) ~H | \neg H", "H | ~~H | B - H"),
        ("Is it red or green?", "yes", "yes", "green | red"),
        ("Isn't it red? Is it not red?", "yes", "yes", "red | not red"),
        ("What is 19 times 4?", "76", r"76 | 19 \times 4 = 76", r"19 \times 4 | 4 \cdot 19 | x=19*4"),
        ("Find the sum of 1,200 and 34.", "1234", "1,234", "1200 + 34"),
        (r"Compute $\binom{6}{2}$.", "15", r"\frac{30}{2}", r"\dbinom{6}{2}"),
        ("A jar holds $2^{7}$ beads. How many is that?", "128", "128", "2^7"),
        (r"Put $\frac{18}{24}$ in lowest terms.", "3/4", r"\frac34 | 0.75", r"\frac{18}{24} | 18/24"),
        (r"Simplify: \[\sqrt{50}\]", r"5\sqrt2", r"\sqrt{2} \cdot 5", r"\sqrt{50}"),
        ("Factor $x^2 - 9$ completely.", "(x-3)(x+3)", "(x+3)(x-3)", "x^2-9 | x^{2} - 9"),
        ("Give the factored form of $y^2 - 4$.", "(y-2)(y+2)", "(y+2)(y-2)", "y^2-4"),
        ("Find the common factor of $y + 2$ and $y^2 - 4$.", "2 + y", "y+2", "y-2"),
        ("Expand $(x+2)^2$.", "x^2+4x+4", "4+4x+x^2", "(x+2)^2"),
        ("Write 0.35 as a fraction.", "7/20", r"\frac{7}{20}", "0.35"),
        ("12 + 30 = ?", "42", "42", "12+30"),
        (r"What is $6 \times 7$?" + "\n(A) 42\n(B) 48", "A", "42", r"6 \times 7"),
        ("Which is larger, 3/8 or 1/3?", "0.375", r"3/8 | \frac{3}{8}", "1/3"),
        ("Which is largest: $2^9$, $3^5$ or $7^3$?", "512", "2^9", "3^5"),
        ("A coin lands heads with chance 1/2. Find the chance of tails.", "0.5", "1/2", "1/4"),
        (r"Simplify $\frac{5}{8}$ if you can.", "5/8", r"\frac58 | 0.625", "5/4"),
        ("Find the derivative of $e^x + 1$.", "exp(x)", "e^x", "e^x + 1"),
        ("What is $101_3$ in base ten?", "10", "10 | 10_{10}", r"10_3 | 10₃ | 10_{\text{three}} | 10 base 3"),
        ("Convert 11 from base 10 to base 3.", "102", "102_3 | 102", "102_4"),
        ("What is $11_3 + 1_3$?", "12", "12_3", "12_b"),
        ("What is 20% of 45?", "9", "9", r"20\% \times 45"),
        ("Write 6 in binary.", "110", "110_2", "110_3"),
        ("Give the date as MM/DD/YYYY.", "04/09/2021", "April 9, 2021 | 2021-04-09", "September 4, 2021"),
    ],
)
def test_what_the_question_settles(question, gold, right, wrong):
    for answer in right.split(" | "):
        assert equivalent(gold, f"\\boxed{{{answer}}}", question=question), answer
    for answer in wrong.split(" | "):
        assert not equivalent(gold, f"\\boxed{{{answer}}}", question=question), answer


def test_a_withdrawn_box_is_not_the_last_value():
    assert not equivalent("14", r"Perhaps $\boxed{14}$. No, I am lost: $\boxed{}$")
    assert equivalent("84", "A page holds $\\boxed{14}$.\n\nThe final answer is 84 stamps.")


def test_no_answer_matches_nothing():
    assert not equivalent("18", r"<think>It might be \boxed{18}")
    assert not equivalent("0", "")
    assert not equivalent("", "")


def test_gold_may_be_a_worked_solution():
    assert equivalent("9 * 2 = <<9*2=18>>18\n#### 18", "18")


def test_options_come_from_the_question():
    question = "Capital of France?\n(A) Lyon\n(B) Paris"
    assert equivalent("B", "paris", question=question)
    assert equivalent("B", "Lyon is smaller. The capital is Paris.", question=question)
    assert equivalent("Paris", "The answer is (B).", question=question)
    assert not equivalent("B", "(B) Lyon", question=question)


def test_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert equivalent(r"\sqrt{50}", r"5\sqrt{2}")
    assert not list(tmp_path.iterdir())


def test_answers_are_never_run_as_code(tmp_path):
    code = f"__import__('pathlib').Path('{tmp_path}/ran').touch()"
    for answer in (code, rf"\text{{{code}}}+1", rf"x_{{{code}}}", rf"\operatorname{{{code}}}(1)"):
        assert not equivalent("x + 1", answer)
    assert not list(tmp_path.iterdir())


@given(st.fractions(max_denominator=999), st.fractions(max_denominator=999), st.data())
def test_numbers_match_exactly_when_equal(a, b, data):
    def written(number: Fraction):
        sign, top, bottom = "-" * (number < 0), abs(number.numerator), number.denominator
        forms = [f"{sign}{top}/{bottom}", rf"{sign}\dfrac{{{top}}}{{{bottom}}}"]
        if bottom == 1:
            forms += [f"{sign}{top:,}", rf"{sign}\${top:,}.00", rf"{sign}{top}\text{{ apples}}"]
        return normal_form(data.draw(st.sampled_from(forms)))

    assert match(written(a), written(b)) in ({True, None} if a == b else {False})
    assert match(normal_form(str(a)), written(a))


PIECES = [*"0159,. /-+^_{}()$%=:xAe\n\\²½٣", r"\frac", r"\text{", r"\boxed{", r"\approx", " cm", "answer is "]
PIECES += [*"~¬⊃元万₂", "**", "exp(", "Fraction(", "th", "第", " base ", "not "]
scraps = st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text()


@given(scraps, scraps)
def test_normalisation_is_total_reflexive_and_symmetric(a, b):
    first, second = normal_form(a), normal_form(b)
    assert match(first, first)
    assert match(first, second) == match(second, first)
    assert isinstance(final_answer(a, second), str | None)


@pytest.mark.parametrize(
    ("name", "floor"),
    [("gsm8k_model_solutions", 0.99), ("hendrycks_math_pairs", 0.87), ("math_verify_pairs", 0.93)],
)
def test_agreement_with_published_labels(published_data, name, floor):
    lines = (published_data / "equivalence" / f"{name}.jsonl").read_bytes().splitlines()
    agreed = [equivalent(p["gold"], p["prediction"]) == p["equivalent"] for p in map(json.loads, lines)]
    assert sum(agreed) / len(agreed) >= floor
