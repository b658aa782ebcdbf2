# A pretrained model on five WMT test sets, by original language. It trains nothing.
results: results/t5
experiments:
  en-de:
    languages: [en, de]
    tests: [newstest2014, newstest2015, newstest2016, newstest2017, newstest2018]
    beam: 1
    systems:
      T5: hf:google-t5/t5-small
