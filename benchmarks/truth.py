"""Decode the grid with pocketsphinx and add the rows to ``results/truth.csv``. It resumes."""

import argparse
import csv
from dataclasses import astuple
from pathlib import Path

import pocketsphinx

from benchmarks import corpus, grid, tasks
from speechbrain_asrperf.acoustics.sphinx.decoding import *
from speechbrain_asrperf.audio.io import to_pcm
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.scoring import score
from speechbrain_asrperf.files import write_json, fingerprint
import time,torch
torch.set_num_threads(1)
TRUTH=Path('/work/main/benchmarks/results/truth.csv')
parser = argparse.ArgumentParser(); parser.add_argument('shard',type=int); parser.add_argument('of',type=int); a=parser.parse_args()
for point in grid.points()[a.shard::a.of]:
    label=['pocketsphinx/en-us',point.side,point.task,*['' if x is None else str(x) for x in astuple(point.condition)]]
    if any(r[:7]==label for r in csv.reader(TRUTH.open())): continue
    t=time.process_time(); said=[];heard=[]
    for part in tasks.parts(point.side,point.task):
        task=part.task()
        with prepared_search(Path(pocketsphinx.get_model_path('en-us/en-us')),task,tasks.lexicon(),LM_WEIGHT,WORD_BONUS) as s:
            heard+=[h.split() for h in decode(s,(p.heard.numpy() if p.front_end else to_pcm(p.heard) for p in point.trial(part.recordings).pairs()))]
        said+=[r.text.split() for r in part.recordings]
    sc=score(said,heard,task.isolated)
    write_json(corpus.WORK/'heard'/('_'.join(label[1:])+'.json'),[[' '.join(x),' '.join(y)] for x,y in zip(said,heard)])
    with TRUTH.open('a') as f: f.write(','.join(label+[f'{sc.accuracy:.2f}',f'{sc.standard_error:.2f}',str(sc.words)])+'\n')
    print(label[1:],round(sc.accuracy,1),round(time.process_time()-t,1),flush=True)
