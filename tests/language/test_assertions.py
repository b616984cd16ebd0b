import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.language.assertions import read
from likecase.language.sentences import sentences
from likecase.language.words import WORD, has_word, stem, stems


def said_of(word, report):
    """Return what a report asserts at each mention of a word."""
    words = (each for sentence in sentences(report) for each in read(sentence))
    return " ".join(each.assertion.name.lower() for each in words if each.stem == stem(word))


# The word that is asked about has a * before it.
CASES = {
    "affirmed": """
        There is a 2.5 cm *mass in the left kidney.
        No hydronephrosis, but a *stone is seen in the ureter.
        No hydronephrosis. *Stone in the ureter.
        No hydronephrosis; *stone in the ureter.
        No acute infarct, small old *lacune in the thalamus.
        No free fluid and the *appendix is thickened.
        No change in the left *hematoma.
        No significant interval change of the *aneurysm.
        The liver is normal except for a *cyst.
        No abnormality other than a *cyst.
        Nondisplaced *fracture without angulation.
        Non-displaced *fracture of the scaphoid.
        CT without contrast shows a *hemorrhage.
        MRI with and without contrast: enhancing *mass.
        Partial resolution of the *abscess.
        The *abscess has almost completely resolved.
        The *abscess has not resolved.
        New *nodule, not seen on the prior study.
        The *effusion is not loculated.
        *Edema persists and the hemorrhage has resolved.
        Stable *scoliosis, the effusion has resolved.
        An *opacity, possibly pneumonia.
        Free intraperitoneal *air.
        *Findings are those of cirrhosis.
        The appearance is consistent with *appendicitis.
        Cyst (no septations) and a *stone.
    """,
    "denied": """
        No *fracture.
        There is no evidence of hemorrhage, mass effect or *infarct.
        No consolidation, large *effusion or pneumothorax.
        No stones, masses, *cysts, or hydronephrosis.
        No hemorrhage and *edema.
        Negative for *embolism.
        The bowel is unremarkable without *obstruction.
        The scan does not show a *tear.
        A *tear is not seen.
        A mass, *cyst or stone is not identified.
        The *hematoma is no longer visible.
        The *pneumothorax has completely resolved.
        Interval resolution of the *abscess.
        Removal of the drain and right *catheter.
        Neither ascites nor *adenopathy.
        *Hydronephrosis: none.
        *Ascites: No
        *Dissection is ruled out.
        *Malignancy is unlikely.
        The heart isn't *enlarged.
        No fat stranding to suggest *appendicitis.
        NO EVIDENCE OF *METASTASES.
        The lungs are free of *nodules.
    """,
    "hedged": """
        Possible *fracture of the radial head.
        This may represent a *hemangioma.
        Findings are suspicious for *malignancy.
        A small *tear cannot be excluded.
        *Abscess is not entirely excluded.
        Cannot rule out *ischemia.
        *Scar versus tumor.
        Scar vs. *tumor.
        ?*fracture
        Early *appendicitis is likely.
    """,
    "mentioned": """
        INDICATION: *Stroke. Weakness. FINDINGS: Normal.
        Clinical history: ?*appendicitis
        Reason for exam: *trauma. The bones are normal.
        Evaluate for *fracture.
        Rule out *embolism.
        Stable findings in a patient with a history of *lymphoma.
        MRI is advised if *pain persists.
    """,
}


@pytest.mark.parametrize("expected", CASES)
def test_a_sentence_asserts_what_a_reader_takes_it_to(expected):
    marked = [line.strip() for line in CASES[expected].strip().splitlines()]
    words = [WORD.search(line.partition("*")[2])[0] for line in marked]
    said = {m: said_of(w, m.replace("*", "")) for m, w in zip(marked, words, strict=True)}
    assert said == dict.fromkeys(marked, expected)


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("HISTORY: mass\nA mass is seen.\nIMPRESSION: no mass", "mentioned affirmed denied"),
        ("Indication\nPain.\nA mass.\n\nFindings\nMass.", "mentioned affirmed"),
        ("History: mass. Pain. Mass. Impression: Mass.", "mentioned mentioned affirmed"),
        ("Exam: CT\nLiver: No cyst\nKidneys: Mass", "affirmed"),
        ("There is no evidence of\r\nmass.", "denied"),
        ("There is no sign in either kidney of a stone, cyst or solid\nmass.", "denied"),
        ("No stone\nMass in the bladder", "affirmed"),
        ("- no stone\n- mass in the bladder", "affirmed"),
        ("no stone\nmass in the bladder", "affirmed"),
        ("1. No stone.2. Mass.", "affirmed"),
    ],
)
def test_headings_and_line_breaks_are_read_as_they_are_typed(report, expected):
    assert said_of("mass", report) == expected


@pytest.mark.parametrize(
    "forms",
    [
        "haemorrhage hemorrhages haemorrhagic Hæmorrhage",
        "oedema edema oedematous",
        "tumour tumors",
        "oesophagus esophagus",
        "metastasis metastases metastatic",
        "calcified calcifications calcific",
        "embolus emboli",
        "pneumothorax pneumothoraces",
        "enlarged enlargement",
        "scar scarring scars",
        "Crohn's crohn",
        "Sjögren sjogren",
        "localised localized",
        "abscess abscesses",
        "mass masses",
        "stenosis stenoses stenotic",
    ],
)
def test_spellings_and_endings_meet(forms):
    assert len(set(map(stem, forms.split()))) == 1


def test_different_things_stay_apart():
    words = "ileus ileum ilium hernia herniation colon colitis mass massive ARDS towards T1 T12"
    assert len(set(stems(words))) == len(words.split())


@given(st.text(max_size=200) | st.text("no or,.:?\n()İ aFINDGS", max_size=80))
def test_any_text_is_read_and_each_word_knows_its_place(text):
    for sentence in sentences(text):
        for word in read(sentence):
            assert stem(sentence.text[word.start : word.end]) == word.stem


def test_a_word_filter_takes_whole_words_in_any_script():
    asked = [
        ("towards", "ards"),
        ("t1_mprage", "t1"),
        ("t12", "t1"),
        ("t1w", "t1*"),
        ("頭部ct", "頭"),
    ]
    assert [has_word(*pair) for pair in asked] == [False, True, False, True, True]
